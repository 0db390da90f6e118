package security

import (
	"strings"
	"testing"

	"github.com/Azure/go-amqp"

	"github.com/towline-mq/towline/client"
	. "github.com/towline-mq/towline/test/harness"
)

func TestARemovedUserIsDisconnectedAndLosesNoMessage(t *testing.T) {
	t.Parallel()
	s := start(t, destinations, root(), user("ann", `consume = "#"`))
	stays, ann := s.as("root"), s.as("ann")
	stays.Sender("payroll").Send(Small.Message("a"))
	ann.Receiver("payroll").Expect("a")
	Equal(t, "HTTP before", s.apiStatus(basic("ann", passwordOf("ann"))), 200)

	Mentions(t, s.reload(root(), user("bob", `consume = "#"`)), `msg="disconnected a removed user" user=ann`)
	<-ann.Conn.Done()
	Refused(t, ann.Conn.Err(), unauthorized, `"ann" was removed`)
	Equal(t, "HTTP after", s.apiStatus(basic("ann", passwordOf("ann"))), 401)
	s.as("bob").Receiver("payroll").Consume("a")
	stays.Sync()
}

func TestAChangedPasswordIsNotRemembered(t *testing.T) {
	t.Parallel()
	s := start(t, root())
	connected := s.as("root")
	s.reload(strings.Replace(root(), hashOf(passwordOf("root")), hashOf("sesame-new"), 1))
	denied(t, second(s.dial("amqp", login("root"))))
	Check(t, second(s.dial("amqp", client.Options{User: "root", Password: "sesame-new"})))
	connected.Sync()
}

func TestAUserWhoseRightsShrinkLosesOnlyWhatIsNoLongerAllowed(t *testing.T) {
	t.Parallel()
	s := start(t, destinations, root(), user("ann", `send = "#"`, `consume = "#"`))
	ann := s.as("ann")
	keptSender, lostSender, relay := ann.Sender("orders.eu"), ann.Sender("payroll"), ann.Sender("")
	keptReceiver, lostReceiver, lostWildcard := ann.Receiver("orders.eu"), ann.Receiver("payroll"), ann.Receiver("topic://#")
	relay.Send(Small.Message("before", To("payroll")))
	lostReceiver.Expect("before")

	connection, err := s.dial("amqp", login("ann"))
	Check(t, err)
	staging, err := connection.NewSender(Context(t), "")
	Check(t, err)
	transaction, err := connection.Begin(Context(t))
	Check(t, err)
	Check(t, transaction.Send(Context(t), staging, &client.Message{To: "payroll"}))

	s.reload(root(), user("ann", `send = "orders.#"`, `consume = "orders.#"`))
	Refused(t, lostReceiver.ExpectEnd(), unauthorized, "no consume permission")
	Refused(t, lostWildcard.ExpectEnd(), unauthorized, "no consume permission")
	Refused(t, lostSender.TrySend(Small.Message("after")), unauthorized, "no send permission")
	Refused(t, relay.TrySend(Small.Message("after", To("payroll"))), unauthorized, "no send permission")
	if transaction.Commit(Context(t)) == nil {
		t.Error("a transaction committed a send that is no longer allowed")
	}
	keptSender.Send(Small.Message("kept"))
	keptReceiver.Consume("kept")
	payroll := s.as("root").Receiver("payroll")
	payroll.Consume("before")
	payroll.ExpectNothing()

	s.reload(root(), user("ann", `send = "#"`))
	relay.Send(Small.Message("again", To("payroll")))
}

func TestAReloadAppliesPoliciesAndNamesWhatNeedsARestart(t *testing.T) {
	t.Parallel()
	s := start(t)
	peer := s.Connect()
	sender := peer.Sender("work")
	sender.Send(Small.Message("a"))
	logged := s.reload("name = 'other'\n[limits]\nmax_links = 1\n[[queue]]\nname = 'declared'",
		"[[policy]]\nmatch = '#'\nauto_create = false\nmax_messages = 1\non_full = 'reject'")
	Mentions(t, logged, `need a restart" keys=name,limits.max_links`, "msg=reloaded")
	Refused(t, sender.TrySend(Small.Message("b")), amqp.ErrCondResourceLimitExceeded)
	Refused(t, second(peer.TrySender("undeclared", nil)), amqp.ErrCondNotFound)
	peer.Sender("declared").Send(Small.Message("c"))
}

func TestAReloadReplacesTheCertificates(t *testing.T) {
	t.Parallel()
	old, next := NewIssuer(t), NewIssuer(t)
	s := start(t, secure(old), root())
	connected, err := s.dial("amqps", client.Options{TLS: old.Client("root")})
	Check(t, err)
	s.reload(secure(next), root())
	for _, scheme := range []string{"amqps", "wss"} {
		Check(t, second(s.dial(scheme, client.Options{TLS: next.Client("root")})))
		oldCertificate := next.Client("")
		oldCertificate.Certificates = old.Client("root").Certificates
		if second(s.dial(scheme, client.Options{TLS: oldCertificate})) == nil {
			t.Errorf("%s still takes the old authority's certificates", scheme)
		}
	}
	Check(t, second(connected.NewSender(Context(t), "work")))
}

func TestABadFileChangesNothingAndSaysWhy(t *testing.T) {
	t.Parallel()
	issuer := NewIssuer(t)
	s := start(t, secure(issuer), root())
	connected := s.as("root")
	certFile, _ := issuer.Issue("one")
	_, keyFile := issuer.Issue("another")
	const closed = "[[policy]]\nmatch = '#'\nauto_create = false\n"
	for want, config := range map[string]string{
		"nearest valid key":  "[limit]",
		"only as hashes":     "[[user]]\nname = 'ann'\npassword = 'sesame'",
		"not valid TOML":     "[[user]]\nname = 'ann'\npassword_hash = 1.0sesame",
		"not a whole":        "[[user]]\nname = 'ann'\npassword_hash = 'sesame'",
		"holds is not":       "[[user]]\nname = 'ann'\npassword_hash_file = '" + writeFile(t, "sesame") + "'",
		"cannot read":        "[[user]]\nname = 'ann'\npassword_hash_file = 'absent'",
		"no [[role]] has":    "[[user]]\nname = 'ann'\ncertificate_name = 'ann'\nroles = ['absent']",
		"is reserved":        "[[queue]]\nname = '$temp.1'",
		"does not match":     "[tls]\ncert_file = '" + certFile + "'\nkey_file = '" + keyFile + "'",
		"need a [tls] table": "[listen]\namqps = '127.0.0.1:0'",
	} {
		Mentions(t, s.reload(closed, user("bob"), config), "did not reload", want)
		output, ok := run(Command(t, "config", "check", s.file), "")
		Equal(t, "the check's success", ok, false)
		Mentions(t, output, want)
		keepsSecrets(t, output)
	}
	Mentions(t, s.reload(""), "did not reload", "no users left")
	connected.Sender("made-on-first-use").Send(Small.Message("a"))
	Check(t, second(s.dial("amqps", client.Options{TLS: issuer.Client("root")})))
}
