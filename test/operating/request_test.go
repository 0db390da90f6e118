package operating

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/Azure/go-amqp"

	. "github.com/towline-mq/towline/test/harness"
)

func TestBadRequestsAreExplainedAndChangeNothing(t *testing.T) {
	d := start(t, "")
	d.send("work", numbered(3)...)
	const purge, send = "POST queues/work/purge", "POST queues/work/messages"
	for _, each := range []struct {
		status               int
		request, body, cause string
	}{
		{404, "GET nothing", "", "openapi.json"},
		{404, "GET /api/v2/queues", "", "no route"},
		{404, "DELETE queues//work", "", "no route"},
		{404, "DELETE queues/other/../work", "", "no route"},
		{404, "GET queues/absent/messages", "", `no queue "absent"`},
		{404, "GET queues/absent/consumers", "", `no queue "absent"`},
		{404, "GET queues/absent/history", "", `no queue "absent"`},
		{404, "GET queues/work/messages/0", "", "no message"},
		{404, "GET queues/work/messages/18446744073709551615/body", "", "no message"},
		{404, "GET topics/work", "", `no topic "work"`},
		{404, "DELETE connections/x", "", "no connection"},
		{405, "GET queues/work/purge", "", "takes POST"},
		{405, "POST /readyz", "", "takes GET"},
		{400, "GET queues?limit=0", "", "1 to 1000"},
		{400, "GET queues?limit=1&limit=2", "", "twice"},
		{400, "GET queues?sort=age", "", "name, depth"},
		{400, "GET queues?serch=x", "", "search"},
		{400, "GET queues?search=%zz", "", "malformed"},
		{400, "GET queues/work/groups?kind=both", "", "ordering"},
		{400, "GET queues/work/messages?after=x", "", "position"},
		{400, purge + "?dry_run=true", "", "takes none"},
		{400, "DELETE queues/work", `{"dry_run":true}`, `unknown field "dry_run"`},
		{400, purge, `{"fliter":"n = 1"}`, `unknown field "fliter"`},
		{400, purge, `{"filter":" "}`, "blank"},
		{400, purge, `{"filter":null}`, "null"},
		{400, purge, `{"dry_run":true,"dry_run":false}`, "twice"},
		{400, purge, `{"ids":[]}`, "from 1 to 1000"},
		{400, purge, `{"ids":[12]}`, "a string"},
		{400, purge, `{"filter":"n ="}`, "column"},
		{400, purge, `{"through":"last"}`, "position"},
		{400, purge, `{"dry_run":"yes"}`, "true or false"},
		{400, purge, `{} {"filter":"n = 1"}`, "more after"},
		{400, purge, `{"filter":`, "not valid JSON"},
		{400, purge, `null`, "JSON object"},
		{400, purge, "filter=n", "JSON object"},
		{400, purge, "{\"filter\":\"\xff\"}", "UTF-8"},
		{400, "POST queues/work/move", `{}`, `"to"`},
		{400, "POST queues/work/move", `{"to":"work"}`, "already"},
		{400, send, `{"text":"a","base64":""}`, "not both"},
		{400, send, `{"base64":"!"}`, "base64"},
		{400, send, `{"priority":10}`, "0 to 9"},
		{400, send, `{"ttl_ms":-1}`, "ttl_ms"},
		{400, send, `{"ttl_ms":1.5}`, "whole number"},
		{400, send, `{"properties":[{"name":"n","type":"byte","value":"200"}]}`, "-128 to 127"},
		{400, send, `{"properties":[{"name":"n","type":"date","value":""}]}`, "the types are"},
		{400, send, `{"properties":[{"name":"n"},{"name":"n"}]}`, "twice"},
		{400, send, `{"properties":[{"name":"AMQ_SCHEDULED_DELAY","value":"soon"}]}`, "milliseconds"},
		{400, "PUT queues/a.*", "", "wildcard"},
		{400, "PUT queues/a%0Ab", "", "control character"},
		{400, "PUT queues/$temp.1", "", "broker's own"},
		{400, "PUT queues/topic:%2F%2Fa", "", "without its prefix"},
		{400, "PUT queues/events::", "", "empty"},
		{400, "PUT queues/new", `{"filter":"n = 1"}`, "only a subscription"},
		{400, "PUT queues/work/filter", `{"filter":"n = 1"}`, "only a subscription"},
		{400, "PUT queues/work/filter", `{}`, "missing"},
		{400, "POST filter/test", `{"filter":"n = 1","dialect":"lisp"}`, "sql92"},
		{400, "POST filter/test", `{"filter":"n = 1","queue":"work"}`, "together"},
	} {
		d.refused(each.status, each.request, each.body, each.cause)
	}
	Equal(t, "the queues", d.all("GET queues?limit=9", "name", "depth"), []string{"work 3"})
	Equal(t, "a request saved with a BOM", d.do(purge, "\ufeff{\"dry_run\": true}\r\n").text("matched"), "3")
	Equal(t, "the document's version", d.do("GET openapi.json").text("openapi"), "3.1.0")
}

func account(t *testing.T, name string, grants ...string) string {
	command := Command(t, "user", name, "--role", name)
	command.Stdin = strings.NewReader("secret of " + name)
	table, err := command.Output()
	Check(t, err)
	return fmt.Sprintf("%s\n[[role]]\nname = %q\n%s\n", table, name, strings.Join(grants, "\n"))
}

func (d desk) as(user string) desk {
	d.user, d.password = user, "secret of "+user
	return d
}

func TestEachRouteChecksItsPermission(t *testing.T) {
	d := start(t, account(t, "root", "send = '#'", "browse = '#'", "create = '#'", "manage = '#'", "consume = '#'")+
		account(t, "reader", "browse = 'mine.#'")+account(t, "keeper", "manage = ['mine.#', 'DLQ']", "send = 'mine.#'"))
	root, reader, keeper := d.as("root"), d.as("reader"), d.as("keeper")
	for _, name := range []string{"mine.a", "mine.b", "mine.t::s", "theirs", "theirs::mine.a"} {
		root.do("PUT queues/" + name)
	}
	root.do("POST queues/mine.a/messages")

	// Every documented route but these refuses a user who has rights elsewhere only.
	open := "/healthz /readyz openapi.json user queues topics consumers schedules filter/test"
	paths, _ := root.do("GET openapi.json")["paths"].(map[string]any)
	for path, item := range paths {
		methods, _ := item.(map[string]any)
		path = strings.NewReplacer("/api/v1/", "", "{name}", "theirs", "{id}", "1", "{group}", "g").Replace(path)
		for method := range methods {
			request := strings.ToUpper(method) + " " + path
			if strings.Contains(" "+open+" ", " "+path+" ") {
				keeper.fetch(http.StatusOK, request, "")
				continue
			}
			d.refused(401, request, "")
			if path == "schedules/1" {
				continue // an id alone does not say whose it is: see below
			}
			keeper.refused(403, request, "", "keeper", "needs")
			if method != "get" {
				reader.refused(403, strings.Replace(request, "theirs", "mine.a", 1), "", "reader", "needs")
			}
		}
	}

	for _, name := range []string{"mine.a", "theirs"} {
		root.fetch(http.StatusOK, "POST queues/"+name+"/messages", `{"properties":[{"name":"AMQ_SCHEDULED_PERIOD","value":"3600000"}]}`)
	}
	schedules := root.all("GET schedules?limit=9", "id")
	Equal(t, "the visible schedules", keeper.all("GET schedules?limit=9", "id"), schedules[:1])
	reader.refused(403, "DELETE schedules/"+schedules[0], "", "reader", "needs")
	keeper.refused(404, "DELETE schedules/"+schedules[1], "", "no schedule")
	keeper.do("DELETE schedules/" + schedules[0])
	root.do("DELETE schedules/" + schedules[1])

	for _, each := range []desk{reader, keeper} {
		Equal(t, "the visible queues", each.do("GET queues").text("total", "items.0.name", "items.1.name", "items.2.name"), "3 mine.a mine.b mine.t::s")
		Equal(t, "the visible topics", each.all("GET topics?limit=9", "name"), []string{"mine.t"})
		Equal(t, "the user", each.do("GET user").text("name", "manages_broker"), each.user+" false")
	}
	reader.do("GET queues/mine.t::s/messages")
	keeper.refused(403, "GET queues/mine.a/messages", "", "browse")
	keeper.refused(403, "POST queues/mine.a/purge", `{"filter":"n = 1","dry_run":true}`, "browse")
	keeper.refused(403, "POST filter/test", `{"filter":"n = 1","queue":"mine.a","message":"1"}`, "browse")
	keeper.refused(403, "POST queues/mine.new/messages", "", "may not create")
	keeper.refused(403, "POST queues/mine.a/move", `{"to":"theirs"}`, `send on "theirs"`)
	Mentions(t, keeper.run("message", "move", "mine.a", "--all", "--to", "mine.t::s", "--yes"), "Moved 1 message")
	Mentions(t, d.Log(), "user=keeper from=127.0.0.1:", "path=/api/v1/queues/mine.a/move to=mine.t::s messages=1", `failure="the user \"keeper\" needs send`)

	root.do("POST queues/theirs/messages")
	Connect(t, d.Address, &amqp.ConnOptions{SASLType: amqp.SASLTypePlain(root.user, root.password)}).Receiver("theirs").Next().Reject()
	root.await("GET queues?dead_letters=true", "1", "items.0.depth")
	Equal(t, "the visible consumers", []int{len(keeper.all("GET consumers?limit=9")), len(root.all("GET consumers?limit=9"))}, []int{0, 1})
	keeper.refused(403, "POST queues/DLQ/retry", "", `send on "theirs"`)

	Mentions(t, d.fails(1, "queue", "list"), "--user")
	Mentions(t, d.run("status", "--url", "http://root:secret%20of%20root@"+d.HTTPAddress), "State: ready")
	if strings.Contains(d.Log(), "secret") {
		t.Error("a password is in the log")
	}
}
