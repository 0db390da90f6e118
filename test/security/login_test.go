package security

import (
	"crypto/tls"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/Azure/go-amqp"

	"github.com/towline-mq/towline/client"
	. "github.com/towline-mq/towline/test/harness"
)

func TestABrokerWithUsersNeedsALogin(t *testing.T) {
	t.Parallel()
	s := start(t, root())
	s.as("root").Sync()
	s.awaitLog(`msg="logged in" user=root mechanism=PLAIN peer=127.0.0.1:`)

	denied(t, second(s.dial("amqp", client.Options{})), "PLAIN")
}

func TestABrokerWithoutUsersTakesAnyCredentials(t *testing.T) {
	t.Parallel()
	start(t).as("whoever").Sync()
}

func TestAnUnknownUserFailsAsAWrongPasswordDoes(t *testing.T) {
	t.Parallel()
	s := start(t, root())
	var answers []string
	for _, name := range []string{"root", "sesame-typed-as-a-name"} {
		began := time.Now()
		_, err := s.dial("amqp", client.Options{User: name, Password: "sesame-guess"})
		NotBefore(t, began, 500*time.Millisecond)
		denied(t, err)
		answers = append(answers, err.Error())
	}
	Equal(t, "the answer to an unknown user", answers[1], answers[0])
	s.awaitLog(`msg="a login failed" user=root`, `msg="a login failed" user=(unknown)`)
}

func TestWrongPasswordsTakeTurns(t *testing.T) {
	t.Parallel()
	s := start(t, root())
	began, failures := time.Now(), make([]error, 3)
	var attempts sync.WaitGroup
	for index, scheme := range []string{"amqp", "amqp", "ws"} {
		attempts.Go(func() { _, failures[index] = s.dial(scheme, client.Options{User: "root", Password: "wrong"}) })
	}
	attempts.Wait()
	NotBefore(t, began, 1500*time.Millisecond)
	for _, err := range failures {
		denied(t, err)
	}
	s.as("root").Sync()
}

func TestTheBrokerStopsInGoodOrderWhileLoginsWait(t *testing.T) {
	t.Parallel()
	s := start(t, root())
	var attempts sync.WaitGroup
	for range 8 {
		attempts.Go(func() {
			if second(s.dial("amqp", client.Options{User: "root", Password: "wrong"})) == nil {
				t.Error("a wrong password logged in")
			}
		})
	}
	s.awaitLog("a login failed")
	s.Stop()
	attempts.Wait()
}

func TestACertificateLogsIn(t *testing.T) {
	t.Parallel()
	issuer := NewIssuer(t)
	s := start(t, secure(issuer), root())
	external := func(config *tls.Config, wanted string) error {
		conn, err := amqp.Dial(Context(t), s.url("amqps"), &amqp.ConnOptions{TLSConfig: config, SASLType: amqp.SASLTypeExternal(wanted)})
		if err == nil {
			defer conn.Close()
			_, err = conn.NewSession(Context(t), nil)
		}
		return err
	}
	Check(t, external(issuer.Client("root"), ""))
	s.awaitLog("user=root mechanism=EXTERNAL")

	foreign := issuer.Client("")
	pair := NewIssuer(t).Client("root").Certificates[0]
	foreign.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &pair, nil }
	for what, err := range map[string]error{
		"no certificate":      external(issuer.Client(""), ""),
		"nobody's":            external(issuer.Client("stranger"), ""),
		"another authority's": external(foreign, ""),
		"another's name":      external(issuer.Client("root"), "ann"),
	} {
		if err == nil {
			t.Errorf("logged in with %s", what)
		}
	}
	s.awaitLog("a TLS handshake failed")

	withPassword := login("root")
	withPassword.TLS = issuer.Client("stranger")
	Check(t, second(s.dial("amqps", withPassword)))
}

func TestAnonymousClientsBesideUsersNeedTheSwitchAndTheRole(t *testing.T) {
	t.Parallel()
	guests := role("anonymous", `send = "public.#"`, `create = "public.#"`)
	s := start(t, "allow_anonymous = true", root())
	s.awaitLog("allow_anonymous lets nobody in")
	denied(t, second(s.dial("amqp", client.Options{})))
	s.reload(root(), guests)
	denied(t, second(s.dial("amqp", client.Options{})))

	s.reload("allow_anonymous = true", root(), guests)
	guest := s.Connect()
	guest.Sender("public.news").Send(Small.Message("a"))
	Refused(t, second(guest.TrySender("private", nil)), unauthorized, `"anonymous"`)
	denied(t, second(s.dial("amqp", client.Options{User: "root", Password: "wrong"})))

	s.reload(root(), guests)
	<-guest.Conn.Done()
	Refused(t, guest.Conn.Err(), unauthorized)
}

func TestTheUserCommandMakesAUserThatCanLogIn(t *testing.T) {
	t.Parallel()
	table, ok := run(Command(t, "user", "ann o'hara", "--role", "all"), "\ufeffsesame \"pass\"\r\n")
	hash, hashed := run(Command(t, "user", "--hash-only"), "sesame \"pass\"")
	if !ok || !hashed || strings.Contains(table+hash, "sesame") || strings.Contains(table, strings.TrimSpace(hash)) {
		t.Fatalf("want two hashes with salts of their own:\n%s\n%s", table, hash)
	}
	s := start(t, "[[role]]\nname = 'all'\nsend = '#'\ncreate = '#'"+table,
		"[[user]]\nname = 'bob'\nroles = 'all'\npassword_hash_file = '"+writeFile(t, hash)+"'")
	for _, name := range []string{"ann o'hara", "bob"} {
		Connect(t, s.Address, &amqp.ConnOptions{SASLType: amqp.SASLTypePlain(name, `sesame "pass"`)}).Sync()
	}

	for _, bad := range []struct{ name, input, want string }{
		{"ann", "", "empty"}, {"ann", "sesame\nsesame\n", "one line"}, {"ann", strings.Repeat("sesame", 999), "longer than"},
		{"a:b", "sesame", "colon"}, {"anonymous", "sesame", "do not log in"},
	} {
		output, ok := run(Command(t, "user", bad.name), bad.input)
		Equal(t, "success", ok, false)
		Mentions(t, output, bad.want)
		keepsSecrets(t, output)
	}
}
