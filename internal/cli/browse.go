package cli

import (
	"cmp"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/towline-mq/towline/internal/admin/api"
)

const topicPrefix = "topic://"

// messagesPath leads to a queue's messages, or with topic://NAME to a topic's retained ones.
func messagesPath(name string, rest ...string) string {
	collection := "queues"
	if topic, isTopic := strings.CutPrefix(name, topicPrefix); isTopic {
		collection, name = "topics", topic
	}
	return pathOf(append([]string{collection, name, "messages"}, rest...)...)
}

// browsing is the flags of message list.
type browsing struct {
	listing
	filter, since, until string
	delayed              bool
}

func newMessageList() *operator {
	var asked browsing
	list := newOperator("list QUEUE", "List a queue's messages, or with topic://NAME a topic's retained ones, oldest first, without taking them", asked.run)
	asked.addFlags(list.Command, 50, "")
	list.Flags().StringVar(&asked.filter, "filter", "", "keep the messages that match `FILTER`")
	list.Flags().StringVar(&asked.since, "since", "", "keep a topic's messages from `WHEN` on: a time, or a duration such as 2h")
	list.Flags().StringVar(&asked.until, "until", "", "keep a topic's messages from before `WHEN`")
	list.Flags().BoolVar(&asked.delayed, "delayed", false, "list a topic's messages that are not yet due")
	return list
}

func (b *browsing) run(o *operator, arguments []string) error {
	path, query := messagesPath(arguments[0]), url.Values{"filter": {b.filter}}
	if strings.HasPrefix(arguments[0], topicPrefix) {
		return b.listRetained(o, path, query)
	}
	if b.since != "" || b.until != "" || b.delayed {
		topic, _, _ := strings.Cut(arguments[0], "::")
		return usageError("--since, --until and --delayed are for a topic's retained messages, which are listed as %s", topicPrefix+topic)
	}
	return printList(o, &b.listing, path, query, "ID STATE AGE SIZE FAILURES GROUP ORIGIN BODY", func(each api.Message) []any {
		cause := shortened(causeText(each.Origin), 60)
		return []any{
			each.ID, each.State, ageText(each.Arrived), sizeText(each.Size), each.Failures, groupOf(&each),
			originText(each.Origin) + textIf(cause != "", " "+cause), shortened(bodyText(&each), 60),
		}
	})
}

func (b *browsing) listRetained(o *operator, path string, query url.Values) error {
	for _, each := range []struct{ flag, text string }{{"since", b.since}, {"until", b.until}} {
		if each.text == "" {
			continue
		}
		bound, err := readWhen(each.flag, each.text)
		if err != nil {
			return err
		}
		query.Set(each.flag, bound.text)
		if !bound.local.IsZero() {
			_, _ = fmt.Fprintf(o.ErrOrStderr(), "--%s is %s.\n", each.flag, bound.describe(bound.local))
		}
	}
	if b.delayed {
		query.Set("state", "delayed")
		return printList(o, &b.listing, path, query, "ID DUE SIZE BODY", func(each api.Message) []any {
			return []any{each.ID, momentText(each.Due), sizeText(each.Size), shortened(bodyText(&each), 60)}
		})
	}
	return printList(o, &b.listing, path, query, "ID PARTITION OFFSET TIME SIZE GROUP BODY", func(each api.Message) []any {
		place := cmp.Or(each.Place, new(api.Place))
		return []any{each.ID, place.Partition, place.Offset, each.Arrived.Format(time.RFC3339), sizeText(each.Size), groupOf(&each), shortened(bodyText(&each), 60)}
	})
}

func groupOf(message *api.Message) string { return cmp.Or(message.OrderingGroup, message.Group) }
