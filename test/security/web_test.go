package security

import (
	"crypto/tls"
	"encoding/base64"
	"maps"
	"net/http"
	"strings"
	"testing"

	. "github.com/towline-mq/towline/test/harness"
)

type headers map[string]string

func basic(name, password string) headers {
	return headers{"Authorization": "Basic " + base64.StdEncoding.EncodeToString([]byte(name+":"+password))}
}

// request goes to url whatever its Host header says, and returns a response whose body is closed.
func request(t *testing.T, config *tls.Config, method, url string, with headers) *http.Response {
	t.Helper()
	outgoing, err := http.NewRequestWithContext(Context(t), method, url, nil)
	Check(t, err)
	for name, value := range with {
		outgoing.Header.Set(name, value)
	}
	outgoing.Host = with["Host"]
	carrier := &http.Transport{TLSClientConfig: config}
	defer carrier.CloseIdleConnections()
	response, err := carrier.RoundTrip(outgoing)
	Check(t, err)
	_ = response.Body.Close()
	return response
}

func (s *site) apiStatus(with headers) int {
	return request(s.t, nil, http.MethodGet, s.url("http")+"/api/v1/queues", with).StatusCode
}

func (s *site) webSocketStatus(with headers) int {
	upgrade := headers{
		"Connection": "Upgrade", "Upgrade": "websocket", "Sec-WebSocket-Version": "13",
		"Sec-WebSocket-Key": "MDEyMzQ1Njc4OWFiY2RlZg==", "Sec-WebSocket-Protocol": "amqp",
	}
	maps.Copy(upgrade, with)
	return request(s.t, nil, http.MethodGet, s.url("http"), upgrade).StatusCode
}

func TestHTTPNeedsALoginApartFromTheHealthChecks(t *testing.T) {
	t.Parallel()
	issuer := NewIssuer(t)
	s := start(t, destinations, secure(issuer), root(), user("ann", `manage = "orders.#"`))
	for path, want := range map[string]int{
		"/healthz": 200, "/readyz": 200, "/": 401, "/metrics": 401, "/api/v1/queues": 401, "/healthz/../api/v1/queues": 401,
	} {
		Equal(t, path, request(t, nil, http.MethodGet, s.url("http")+path, nil).StatusCode, want)
	}
	wrong := request(t, nil, http.MethodGet, s.url("http")+"/api/v1/queues", basic("root", "sesame-wrong"))
	Equal(t, "a wrong password", wrong.StatusCode, 401)
	Mentions(t, wrong.Header.Get("WWW-Authenticate"), "Basic")
	for range 3 {
		Equal(t, "the right password", s.apiStatus(basic("root", passwordOf("root"))), 200)
	}
	Equal(t, "a wrong one after it", s.apiStatus(basic("root", "")), 401)
	Equal(t, "logins logged", strings.Count(s.Log(), `msg="logged in" user=root mechanism=Basic`), 1)

	purge := func(holder, queue string) int {
		return request(t, issuer.Client(holder), http.MethodPost, s.url("https")+"/api/v1/queues/"+queue+"/purge", nil).StatusCode
	}
	Equal(t, "nobody's certificate", purge("stranger", "orders.eu"), 401)
	Equal(t, "a purge with the permission", purge("ann", "orders.eu"), 200)
	Equal(t, "a purge without it", purge("ann", "payroll"), 403)
}

func TestForeignWebPagesCanUseNeitherTheAPINorTheWebSocket(t *testing.T) {
	t.Parallel()
	s := start(t, "name = 'hub'\n[listen]\nallowed_hosts = 'MQ.example'\nallowed_origins = ['https://app.example:443/']")
	for what, each := range map[string]struct {
		with        headers
		api, socket int
	}{
		"no web page":           {nil, 200, 101},
		"the console":           {headers{"Origin": s.url("http")}, 200, 101},
		"localhost":             {headers{"Host": "localhost:1", "Origin": "http://localhost:1"}, 200, 101},
		"the broker's name":     {headers{"Host": "hub:8672", "Origin": "http://hub:8672"}, 200, 101},
		"an allowed host":       {headers{"Host": "mq.example:80", "Origin": "http://mq.example"}, 200, 101},
		"a proxy that ends TLS": {headers{"Host": "mq.example", "Origin": "https://mq.example"}, 200, 101},
		"an allowed origin":     {headers{"Origin": "https://app.example", "Sec-Fetch-Site": "cross-site"}, 200, 101},
		"another site":          {headers{"Origin": "https://other.example"}, 403, 403},
		"another port":          {headers{"Origin": "http://127.0.0.1:1"}, 403, 403},
		"another scheme":        {headers{"Origin": "http://app.example"}, 403, 403},
		"a longer name":         {headers{"Origin": "https://app.example.other.example"}, 403, 403},
		"a sandboxed page":      {headers{"Origin": "null"}, 403, 403},
		"an embedded resource":  {headers{"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "script"}, 403, 403},
		"a rebound page":        {headers{"Host": "other.example:8672", "Origin": "http://other.example:8672"}, 403, 403},
		"a name, but no origin": {headers{"Host": "other.example:8672"}, 403, 101},
	} {
		Equal(t, what+" at the API", s.apiStatus(each.with), each.api)
		Equal(t, what+" at the WebSocket", s.webSocketStatus(each.with), each.socket)
	}

	navigation := headers{"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}
	Equal(t, "a link", s.apiStatus(navigation), 200)
	Equal(t, "a form", request(t, nil, http.MethodPost, s.url("http")+"/api/v1/queues/a/purge", navigation).StatusCode, 403)
	preflight := request(t, nil, http.MethodOptions, s.url("http")+"/api/v1/queues/a", headers{"Origin": "https://app.example"})
	Equal(t, "a preflight", preflight.Header.Get("Access-Control-Allow-Origin"), "https://app.example")
}

func TestALoginWorksUnderAnyNameButNotFromAnotherOrigin(t *testing.T) {
	t.Parallel()
	s := start(t, root())
	page := headers{"Host": "mq.example", "Origin": "https://mq.example"}
	Equal(t, "the API without a login", s.apiStatus(page), 401)
	maps.Copy(page, basic("root", passwordOf("root")))
	Equal(t, "the API", s.apiStatus(page), 200)
	Equal(t, "the WebSocket", s.webSocketStatus(page), 101)
	page["Origin"] = "https://other.example"
	Equal(t, "the API from elsewhere", s.apiStatus(page), 403)
	Equal(t, "the WebSocket from elsewhere", s.webSocketStatus(page), 403)
}
