package routing

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/towline-mq/towline/test/harness"
)

// farHost is known only to the test's proxy. Go's own proxy lookup skips loopback hosts.
const farHost = "hub.test"

func writeFile(t *testing.T, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	Check(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// selfSigned returns the files of a certificate that is its own authority.
func selfSigned(t *testing.T, name string) (certificate, key string) {
	t.Helper()
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	Check(t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, DNSNames: []string{name}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour), IsCA: true, BasicConstraintsValid: true,
	}
	signed, err := x509.CreateCertificate(rand.Reader, template, template, &private.PublicKey, private)
	Check(t, err)
	secret, err := x509.MarshalPKCS8PrivateKey(private)
	Check(t, err)
	return writeFile(t, "cert.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed}))),
		writeFile(t, "key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: secret})))
}

// connectProxy takes only CONNECT, only with a password and only to farHost, which it finds on loopback.
func connectProxy(t *testing.T, tunnels *atomic.Int32) (address string) {
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		host, port, _ := net.SplitHostPort(r.Host)
		credentials := "Basic " + base64.StdEncoding.EncodeToString([]byte("site:pass"))
		if r.Method != http.MethodConnect || host != farHost || r.Header.Get("Proxy-Authorization") != credentials {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		far, err := net.Dial("tcp", "127.0.0.1:"+port)
		if err != nil {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		defer far.Close()
		near, _, err := http.NewResponseController(w).Hijack()
		if err != nil {
			return
		}
		defer near.Close()
		tunnels.Add(1)
		_, _ = io.WriteString(near, "HTTP/1.1 200 OK\r\n\r\n")
		go func() {
			_, _ = io.Copy(near, far)
			_ = near.Close()
		}()
		_, _ = io.Copy(far, near)
	}))
	t.Cleanup(proxy.Close)
	return "http://site:pass@" + proxy.Listener.Addr().String()
}

// reverseProxy ends TLS, and passes on only one path.
func reverseProxy(t *testing.T, to, certificate, key string) (address string) {
	paths := http.NewServeMux()
	paths.Handle("/mq/hub", httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: to}))
	pair, err := tls.LoadX509KeyPair(certificate, key)
	Check(t, err)
	proxy := httptest.NewUnstartedServer(paths)
	proxy.TLS = &tls.Config{Certificates: []tls.Certificate{pair}}
	proxy.StartTLS()
	t.Cleanup(proxy.Close)
	return proxy.Listener.Addr().String()
}

func TestEveryTransportAndLogin(t *testing.T) {
	t.Parallel()
	const password = "s3cret w/ spaces@"
	certificate, key := selfSigned(t, farHost)
	edgeCertificate, edgeKey := selfSigned(t, "edge.test")
	hashing := Command(t, "user", "edge", "--role", "site")
	hashing.Stdin = strings.NewReader(password)
	user, err := hashing.Output()
	Check(t, err)
	hub := startNode(t, "hub", fmt.Sprintf(`allow_anonymous = true
[listen]
amqps = "127.0.0.1:0"
https = "127.0.0.1:0"
allowed_hosts = [%q]
[tls]
cert_file = %q
key_file = %q
client_ca_file = %q
[[role]]
name = "anonymous"
consume = "#"
[[role]]
name = "site"
route = "#"
[[user]]
name = "certified"
certificate_name = "edge.test"
roles = "site"
`, farHost, certificate, key, edgeCertificate)+string(user)+"\n"+hosting("work"))
	listening := func(key string) string {
		return regexp.MustCompile(`msg=ready .*` + key + `=(\S+)`).FindStringSubmatch(hub.Log())[1]
	}
	far := func(address string) string { return strings.Replace(address, "127.0.0.1", farHost, 1) }
	var tunnels atomic.Int32
	proxy, front := connectProxy(t, &tunnels), reverseProxy(t, hub.HTTPAddress, certificate, key)
	login := fmt.Sprintf("user = 'edge'\npassword_file = %q\n", writeFile(t, "password", password+"\r\n"))
	trust := fmt.Sprintf("ca_file = %q\n", certificate)
	identity := fmt.Sprintf("cert_file = %q\nkey_file = %q\n", edgeCertificate, edgeKey)

	edge := newNode(t, "edge", "towline.toml")
	edge.environment = []string{"HTTP_PROXY=" + proxy, "HTTPS_PROXY=" + proxy, "NO_PROXY=", "no_proxy="}
	edge.configure("")
	edge.start()
	aim := func(address, more string) {
		edge.reload(fmt.Sprintf("[[routing.targets]]\nurl = %q\n%s", address, more))
	}
	for index, each := range []struct{ address, more string }{
		{hub.Address, login},
		{"amqp://" + url.UserPassword("edge", password).String() + "@" + hub.wire().address, ""},
		{"amqps://" + listening("amqps"), trust + login},
		{"amqps://" + listening("amqps"), trust + identity},
		{"ws://" + hub.HTTPAddress, login},
		{"wss://" + listening("https"), trust + identity},
		{"ws://" + far(hub.HTTPAddress), login},
		{"wss://" + far(listening("https")), trust + login},
		{"wss://" + front + "/mq/hub", trust + login},
	} {
		t.Log("by", each.address)
		aim(each.address, each.more)
		edge.AwaitLog("a route is up", index+1)
		edge.Connect().Sender("work").Send(Small.Message("1"), (5 * Threshold).Message("2"), Small.Message("3"))
		hub.expectOnly("work", "1", "2", "3")
	}
	Equal(t, "the tunnels through the proxy", tunnels.Load(), 2)

	for _, each := range []struct{ address, more, cause string }{
		{"amqps://" + listening("amqps"), login, "certificate signed by unknown authority"},
		{"amqp://edge:wrong@" + hub.Address, "", "refused the credentials"},
		{hub.Address, "", "no route permission"},
		{"wss://" + front + "/elsewhere", trust + login, "status 404"},
		{"ws://elsewhere.test", "", "the proxy refused CONNECT"},
	} {
		aim(each.address, each.more)
		edge.AwaitLog(each.cause, 1)
	}
	for _, secret := range []string{"s3cret", "wrong@", "site:pass"} {
		if strings.Contains(edge.Log()+hub.Log(), secret) {
			t.Errorf("a log has %q", secret)
		}
	}
}
