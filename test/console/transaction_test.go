//go:build interop

package console

import (
	"strings"
	"testing"

	. "github.com/towline-mq/towline/test/harness"
)

func TestTransactionsInDoubtAreFoundFromTheirQueueAndDecided(t *testing.T) {
	t.Parallel()
	broker := Start(t, "")
	first, second := broker.LeaveInDoubt(strings.Repeat("long", 16), "orders", "invoices").String(), broker.LeaveInDoubt("second", "returns", "refunds").String()
	w := open(t, broker, "", "#/queues/orders")
	w.sees(why, "Prepared transaction", first)
	w.click("See the transaction")
	w.lists(rowNames, first)
	w.click("Commit " + first)
	w.sees(dialog, first, "delivers 1 sent message and removes 1 consumed message")
	w.click("Commit it")
	w.sees("main", "Nothing is in doubt")
	Equal(t, "the committed depths", []int{broker.Queue("orders").Depth, broker.Queue("invoices").Depth}, []int{0, 1})

	w.click("Transactions")
	w.sees("tbody tr", second, "returns, refunds")
	w.click("Roll back " + second)
	w.click("Roll it back")
	w.sees("main", "Nothing is in doubt")
	Equal(t, "the other depths", []int{broker.Queue("returns").Ready, broker.Queue("refunds").Depth}, []int{1, 0})
}
