package admin

import (
	"slices"
	"time"

	"github.com/towline-mq/towline/internal/admin/api"
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/core"
)

func listTransactions(c *call) (api.Page[api.Transaction], error) {
	asked, err := c.paging(maxPage)
	if err != nil {
		return api.Page[api.Transaction]{}, err
	}
	chosen := newPager[core.InDoubt](asked, byRank)
	findsQueue := func(each core.QueueInDoubt) bool { return asked.finds(each.Name) }
	all, err := c.operator.ListInDoubt(c.ctx)
	for _, each := range all {
		if asked.finds(each.Name, each.User, each.Topic) || slices.ContainsFunc(each.Queues, findsQueue) {
			chosen.add(key{rank: uint64(each.Since), name: each.Name}, each)
		}
	}
	return describePage(chosen, describeTransaction), err
}

func describeTransaction(found *core.InDoubt) api.Transaction {
	described := api.Transaction{
		ID: found.Name, User: found.User, Prepared: timeOf(found.Since), Sends: found.Sends, Consumed: found.Consumed,
		Queues: []api.TransactionQueue{}, QueueCount: found.QueueCount,
	}
	if id, other := broker.ParseHalfID(found.Name); other == nil {
		described.Half = &api.HalfMessage{ProducerGroup: id.Group, Topic: found.Topic, Checks: found.Checks}
	}
	for _, each := range found.Queues {
		described.Queues = append(described.Queues, api.TransactionQueue{Queue: each.Name, Sends: each.Sends, Consumed: each.Consumed})
	}
	return described
}

// askedTransaction returns the name of the one in the path, whose digits may be of either case.
func (c *call) askedTransaction() (string, error) {
	asked := c.request.PathValue("id")
	if broker.IsHalf(asked) {
		return asked, nil
	}
	xid, refusal := broker.ParseXid(asked)
	if refusal != nil {
		return "", refusal
	}
	return xid.String(), nil
}

func showTransaction(c *call) (api.Transaction, error) {
	name, err := c.askedTransaction()
	if err != nil {
		return api.Transaction{}, err
	}
	found, err := c.operator.InDoubt(name)
	return describeTransaction(&found), err
}

func decideTransaction(commit bool) func(*call) (api.Empty, error) {
	return func(c *call) (api.Empty, error) {
		name, err := c.askedTransaction()
		if err != nil {
			return api.Empty{}, err
		}
		return api.Empty{}, c.operator.Decide(c.ctx, name, commit)
	}
}

// oldestPreparedSeconds is 0 while no transaction is in doubt.
func oldestPreparedSeconds(totals *core.Totals) int64 {
	if totals.Prepared == 0 {
		return 0
	}
	return max(time.Now().UnixMilli()-totals.PreparedSince, 0) / 1000
}
