//go:build interop

package console

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/Azure/go-amqp"
	"github.com/chromedp/chromedp"

	. "github.com/towline-mq/towline/test/harness"
)

func TestOverviewFollowsTheBroker(t *testing.T) {
	t.Parallel()
	broker := Start(t, "name = 'edge-7'")
	w := open(t, broker, "", "")
	w.sees("body", "edge-7", "accepting sends", "No queues yet", "Disk", "Index memory")

	broker.Connect().Sender("orders").Send(text("a"), text("b"), text("c"))
	w.sees("tbody tr", "orders", "no consumer")
	w.sees(".legend", "Messages 3")
	w.sees(".memory", "indexes of stored messages", "Clients that hold the most", "mostly sessions and links", "orders")
	Equal(t, "the charts' lines", len(w.texts("svg polyline")), 3)

	w.click("Topics")
	w.click("New topic")
	w.fill("Name", "prices")
	w.click("Create")
	w.lists("h1", "prices")
	w.do(chromedp.Evaluate[chromedp.Void]("history.back()"))
	w.lists(rowNames, "prices")
}

func TestTenThousandQueuesArePagedAndSearched(t *testing.T) {
	t.Parallel()
	var config strings.Builder
	for index := range 10000 {
		fmt.Fprintf(&config, "[[queue]]\nname = 'tenant.%04d'\n", index)
	}
	broker := Start(t, config.String())
	broker.Connect().Sender("tenant.7777").Send(text("deep"))
	w := open(t, broker, "", "")
	w.sees(".pager", "25 of 10,000 queues")
	Equal(t, "the rows in the document", len(w.texts("tbody tr")), 25)

	const first = "tbody tr:first-child a"
	w.click("Next")
	w.lists(first, "tenant.0025")
	w.click("Next")
	w.lists(first, "tenant.0050")
	w.click("Previous")
	w.lists(first, "tenant.0025")
	w.click("Depth")
	w.lists(first, "tenant.7777")
	w.fill("Search by name", "T.4321")
	w.lists(rowNames, "tenant.4321")
	w.do(chromedp.Reload())
	w.lists(rowNames, "tenant.4321")
}

func TestOverviewSaysWhenSendsAreRefused(t *testing.T) {
	t.Parallel()
	// Past the limit, where no compaction can end the refusal.
	broker := Start(t, "[limits]\ndisk = '16MiB'")
	broker.Connect().Sender("work").Send(Size(64 << 10).Messages(Labels("filler", 80))...)
	broker.RestartWith("[limits]\ndisk = '4MiB'")
	w := open(t, broker, "", "")
	w.sees("h1", "refusing sends")
	w.sees(alert, "The broker refuses sends", "purge a queue")
}

func TestErrorsSayWhatToDo(t *testing.T) {
	t.Parallel()
	broker := Start(t, "[[queue]]\nname = 'orders'")
	w := open(t, broker, "", "#/queues/missing")
	w.expectComplaint("status of 404")
	w.sees(alert, `There is no queue "missing"`, "Go to the overview")
	w.visit("#/queues/..")
	w.sees(alert, "use the towline command")
	w.visit("#/constructor/%")
	w.sees("main", "There is no such page")

	w.visit("#/queues/orders")
	w.fill("Filter", "half typed")
	w.expectComplaint("net::ERR_")
	broker.Kill()
	w.sees(alert, "does not answer", "out of date", "keeps trying")
	broker.Launch(broker.Command("--http", w.host))
	w.lists(alert)
	Equal(t, "the field", call[string](w, `() => document.activeElement.value`), "half typed")
}

func TestConnectionsAreListedAndClosed(t *testing.T) {
	t.Parallel()
	broker := Start(t, "")
	receiver := Connect(t, broker.Address, &amqp.ConnOptions{ContainerID: "billing-1"}).Receiver("orders", Selector("region = 'EU'"))
	Connect(t, broker.Address, &amqp.ConnOptions{ContainerID: "shop-1"}).Sender("orders").Send(text("far", Property("region", "US")))
	w := open(t, broker, "", "#/queues/orders")
	w.sees(why, "No matching selector")
	w.click("See the selectors")
	w.click("jms:region = 'EU'")
	w.sees("[aria-label=Result]", "No match", "region is the string 'US'")

	w.click("Connections")
	w.lists(rowNames, "billing-1", "shop-1")
	w.click("Close billing-1")
	w.sees(dialog, "billing-1", "unsettled messages return")
	w.click("Close the connection")
	w.lists(rowNames, "shop-1")
	Fails(t, receiver.ExpectEnd())
}

func TestRoutesShowTheNetworkAndWhatWaits(t *testing.T) {
	t.Parallel()
	depot := Start(t, "name = 'depot'\n[[queue]]\nname = 'reports'")
	hub := Start(t, fmt.Sprintf("name = 'hub'\n[routing]\ntargets = [%q]", depot.Address))
	edge := Start(t, fmt.Sprintf("name = 'edge'\n[routing]\ntargets = [%q]", hub.Address))
	w := open(t, edge, "", "#/routes")
	w.lists(".map .title", "edge", "hub", "depot")
	w.lists(".map .load", "up")

	hub.Kill()
	edge.Connect().Sender("reports").Send(text("one"), text("two"))
	w.lists(".map .load", "2 waiting")
	w.sees(alert, "The route is down")
	w.click("queue://reports")
	w.sees(why, "Route down", "See the routes")
	w.lists(previews, "one", "two")

	open(t, depot, "", "#/routes").sees("main", "forwards to no other", "[routing]")
}

func TestAUserSeesOnlyWhatTheirRolesAllow(t *testing.T) {
	t.Parallel()
	command := Command(t, "user", "ada", "--hash-only")
	command.Stdin = strings.NewReader("correct-horse-battery\n")
	hash, err := command.Output()
	Check(t, err)
	broker := Start(t, fmt.Sprintf(`
		[[queue]]
		name = "orders"
		[[queue]]
		name = "salaries"
		[[user]]
		name = "ada"
		password_hash = %q
		roles = ["support"]
		[[role]]
		name = "support"
		browse = "orders"`, strings.TrimSpace(string(hash))))
	status, _ := broker.HTTP(http.MethodGet, "/api/v1/queues")
	Equal(t, "the status without a login", status, http.StatusUnauthorized)

	w := open(t, broker, "ada:correct-horse-battery@", "")
	w.lists(rowNames, "orders")
	w.sees(".user", "ada")
	w.lists(".sidebar nav a", "Overview", "Dead letters", "Schedules", "Filter tester")
	w.click("orders")
	w.expectComplaint("status of 403")
	w.click("Pause")
	w.sees(notice, "manage", "Ask an administrator")
}

func TestClusterShowsRolesAndLag(t *testing.T) {
	t.Parallel()
	leader, followers := StartCluster(t, "").Roles()
	w := open(t, followers[0].Broker, "", "#/cluster")
	w.lists(rowNames, "a", "b", "c")
	w.sees("tbody tr", leader.Name, "leader", leader.Address)
	followers[1].Kill()
	leader.Connect().Sender("work").Send(text("one"))
	w.sees("tbody tr", followers[1].Name, "follower", "down")

	w.click("Lead with " + followers[0].Name)
	w.permitComplaint("status of 50")
	w.click("Change the leader")
	w.sees("tbody tr", followers[0].Name, "leader", followers[0].Address)

	open(t, Start(t, ""), "", "#/cluster").sees("main", "This is a single broker")
}
