package operating

import (
	"net/http"
	"strings"
	"testing"

	. "github.com/towline-mq/towline/test/harness"
)

func TestTransactionsInDoubtAreShownEverywhereAndDecided(t *testing.T) {
	d := start(t, "")
	first, second := d.LeaveInDoubt("first", "orders", "invoices").String(), d.LeaveInDoubt("second", "returns", "refunds").String()
	d.Restart()

	Equal(t, "the list", d.all("GET transactions?limit=1", "id", "user", "sends", "consumed", "queues.0.queue", "queues.1.sends"),
		[]string{first + " anonymous 1 1 orders 1", second + " anonymous 1 1 returns 1"})
	Mentions(t, d.run("transaction", "list"), "ID USER AGE SENDS CONSUMED QUEUES", first, "1 1 orders, invoices")
	Equal(t, "the search", parse(t, d.run("transaction", "list", "--search", "refunds", "--json")).text("id"), second)
	Mentions(t, d.run("status"), "In doubt: 2 prepared transactions, the oldest for")
	Equal(t, "the metric", d.metrics()["towline_prepared_transactions"], "2")
	for _, queue := range []string{"orders", "invoices"} {
		Mentions(t, d.run("why", queue), "prepared-transaction", "towline transaction commit "+first)
		Mentions(t, d.fails(1, "queue", "delete", queue, "--yes"), "cannot be deleted", first)
	}

	Mentions(t, d.fails(2, "transaction", "commit", first), "delivers 1 sent message and removes 1 consumed message", "--yes")
	Mentions(t, d.run("transaction", "commit", strings.ToUpper(first), "--yes"), "Committed the transaction "+first)
	Mentions(t, d.run("transaction", "rollback", second, "--yes"), "Rolled back the transaction "+second)
	depths := []int{d.Queue("orders").Depth, d.Queue("invoices").Ready, d.Queue("returns").Ready, d.Queue("refunds").Depth}
	Equal(t, "the depths", depths, []int{0, 1, 1, 0})
	Equal(t, "the age", d.metrics()["towline_oldest_prepared_transaction_age_seconds"], "0")

	d.refused(http.StatusNotFound, "POST transactions/"+first+"/rollback", "", "no prepared transaction")
	d.refused(http.StatusBadRequest, "POST transactions/first/commit", "", "FORMAT:GLOBAL:BRANCH")
}
