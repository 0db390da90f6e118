package cli

import (
	"fmt"
	"net/http"
	"net/url"

	"github.com/spf13/cobra"

	"github.com/towline-mq/towline/internal/admin/api"
)

func newTransactionCommand() *cobra.Command {
	var asked listing
	list := newOperator("list", "List the prepared transactions, oldest first", func(o *operator, _ []string) error {
		return printList(o, &asked, "/transactions", url.Values{}, "ID USER AGE SENDS CONSUMED QUEUES", func(each api.Transaction) []any {
			return []any{each.ID, each.User, ageText(each.Prepared), each.Sends, each.Consumed, queuesText(&each)}
		})
	})
	asked.addFlags(list.Command, 0, "keep those whose id, user or queue has this `TEXT`")
	return newFamily("transaction", "List the XA transactions and half messages that are in doubt, and decide them", list,
		newOperator("commit ID", "Commit a prepared transaction in the place of its manager", decideTransaction(committing)).destructive(),
		newOperator("rollback ID", "Roll back a prepared transaction in the place of its manager", decideTransaction(rollingBack)).destructive(),
	)
}

// queuesText names the first few.
func queuesText(shown *api.Transaction) string {
	if half := shown.Half; half != nil {
		return fmt.Sprintf("topic %s (a half message, %s)", half.Topic, counted(int64(half.Checks), "check"))
	}
	const most = 3
	var names []string
	for _, each := range shown.Queues[:min(len(shown.Queues), most)] {
		names = append(names, each.Queue)
	}
	return listText(append(names, countText(uint64(shown.QueueCount-len(names)), "more"))...)
}

// decision has the words for one way to end a transaction. Its effect takes the sends and the consumed messages.
type decision struct{ action, doing, done, effect string }

var (
	committing  = decision{"commit", "commits", "Committed", "delivers %s and removes %s"}
	rollingBack = decision{"rollback", "rolls back", "Rolled back", "drops %s and returns %s"}
)

func decideTransaction(how decision) func(*operator, []string) error {
	return func(o *operator, arguments []string) error {
		path := pathOf("transactions", arguments[0])
		shown, err := ask[api.Transaction](o, http.MethodGet, path, nil)
		if err != nil {
			return err
		}
		effect := fmt.Sprintf(how.effect, counted(shown.Sends, "sent message"), counted(shown.Consumed, "consumed message"))
		err = o.confirm("This %s the transaction %s, which %s, in %s. If its manager decides otherwise, the other resources of the transaction will disagree with the broker.",
			how.doing, shown.ID, effect, queuesText(&shown))
		if err != nil {
			return err
		}
		if _, err := ask[api.Empty](o, http.MethodPost, path+"/"+how.action, nil); err != nil {
			return err
		}
		return o.say(shown, "%s the transaction %s.", how.done, shown.ID)
	}
}

// inDoubtText is empty while no transaction is.
func inDoubtText(status *api.Status) string {
	return textIf(status.Prepared > 0, counted(status.Prepared, "prepared transaction")+", the oldest for "+spanText(status.OldestPreparedSeconds))
}
