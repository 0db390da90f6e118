package admin

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path"
	"strings"
	"testing"

	"github.com/towline-mq/towline/internal/admin/api"
	"github.com/towline-mq/towline/internal/auth"
	"github.com/towline-mq/towline/internal/gateway"
)

// FuzzRequest sends any name, query and body to each route. The broker must
// answer in JSON or refuse with a reason, and can then still show its messages.
func FuzzRequest(f *testing.F) {
	const message = `{"text":"a","group":"g","ordering_group":"o","priority":9,"ttl_ms":99999,"properties":[{"name":"n","type":"float","value":"1"}]}`
	bodies := map[string]string{
		"messages": message, "move": `{"to":"DLQ","filter":"n = 1"}`, "purge": `{"ids":["1"],"through":"2","dry_run":true}`,
		"test": `{"filter":"n > 0","dialect":"sql92","properties":[{"name":"n","type":"byte","value":"1"}]}`, "filter": `{"filter":"n = 1"}`,
	}
	// firstID stands for the id of the message that is sent first.
	const firstID = "first"
	all := routes()
	for index, each := range all {
		var query []string
		for _, parameter := range each.parameters[:min(len(each.parameters), 2)] {
			query = append(query, parameter+"=1")
		}
		f.Add(uint8(index), "work", firstID, strings.Join(query, "&"), bodies[path.Base(each.pattern)])
	}
	f.Fuzz(func(t *testing.T, which uint8, name, inner, query, body string) {
		options := coreOptions(t.TempDir())
		options.Disk = 2 << 20
		server := New("test", options.Logger)
		running := open(t, options)
		server.Attach(Broker{Core: running, Gateway: gateway.New(gateway.Options{Core: running, MaxMessageSize: 1 << 20, LargeMessageSize: 400, MaxHeaderSize: 1000})})
		defer server.Detach()
		call := func(pattern, query, body string) int {
			method, target, _ := strings.Cut(pattern, " ")
			request, response := httptest.NewRequest(method, target, strings.NewReader(body)), httptest.NewRecorder()
			request.URL.RawQuery = query
			request.Header.Set("Content-Type", "application/json")
			server.ServeHTTP(response, request.WithContext(auth.WithUser(request.Context(), auth.Everyone())))
			var refusal api.Error
			_ = json.Unmarshal(response.Body.Bytes(), &refusal)
			isJSON := strings.Contains(response.Header().Get("Content-Type"), "json")
			if status := response.Code; status >= 500 || (status != http.StatusOK && refusal.Error == "") || (isJSON && !json.Valid(response.Body.Bytes())) {
				t.Fatalf("%s: status %d: %s", pattern, status, response.Body)
			}
			return response.Code
		}
		equal(t, "the first send", call("POST /api/v1/queues/work/messages", "", message), http.StatusOK)
		if inner == firstID {
			var page api.Page[api.Message]
			_, listed := get(server, "/api/v1/queues/work/messages")
			equal(t, "reading the list", json.Unmarshal([]byte(listed), &page), nil)
			inner = page.Items[0].ID
		}
		names := strings.NewReplacer("{name}", url.PathEscape(name), "{id}", url.PathEscape(inner), "{group}", url.PathEscape(inner))
		call(names.Replace(all[int(which)%len(all)].pattern), query, body)
		call("GET /api/v1/queues/work/messages", "", "")
	})
}
