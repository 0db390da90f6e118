//go:build interop

package interop

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	. "github.com/towline-mq/towline/test/harness"
)

// The Java program Login takes the PEM files of an authority, a client certificate and its key. Each line
// of its input is a URI, an action (echo, subscribe or unsubscribe) and a name, and it answers "done" or
// "refused: REASON".
func TestQpidJMSLogsInOverEveryTransport(t *testing.T) {
	t.Parallel()
	issuer := NewIssuer(t)
	certFile, keyFile := issuer.Issue("broker")
	config := fmt.Sprintf(`
listen = {amqps = "127.0.0.1:0", https = "127.0.0.1:0"}
tls = {cert_file = '%s', key_file = '%s', client_ca_file = '%s'}
role = [{name = "all", send = "#", consume = "#", create = "#"}, {name = "none"}]
[[user]]
name = "device"
certificate_name = "device-1"
roles = "all"
`, certFile, keyFile, issuer.File)
	for name, role := range map[string]string{"ann,a": "all", "bob": "none"} {
		command := Command(t, "user", name, "--role", role)
		command.Stdin = strings.NewReader("sesame")
		table, err := command.Output()
		Check(t, err)
		config += string(table)
	}
	broker, open := Start(t, config), Start(t, "")
	secure := regexp.MustCompile(`amqps=(\S+) https=(\S+)`).FindStringSubmatch(broker.Log())
	plain := "amqp://" + broker.Address
	// SCRAM is slow in a cold JVM, so steps that do not test it use PLAIN.
	const ann, quickly = "?jms.username=ann,a&jms.password=sesame", "&amqp.saslMechanisms=PLAIN"
	const bob = "?jms.username=bob&jms.password=sesame" + quickly

	var input, want []string
	for _, step := range [][2]string{
		{plain + ann + " echo work", "done"},
		{"amqps://" + secure[1] + ann + quickly + " echo work", "done"},
		{"amqpws://" + broker.HTTPAddress + "/any/path" + ann + " echo work", "done"},
		{"amqpws://" + open.HTTPAddress + " echo work", "done"},
		{"amqps://" + secure[1] + " echo work", "done"},
		{"amqpwss://" + secure[2] + " echo work", "done"},
		{plain + ann + "-wrong echo work", "refused: .*SCRAM-SHA-256"},
		{plain + " echo work", "refused: .*mechanism"},
		{plain + bob + " echo work", `refused: the user "bob" has no send permission`},
		{plain + ann + quickly + " subscribe news", "done"},
		{plain + bob + " unsubscribe news", `refused: the user "bob" has no consume permission`},
		{plain + ann + quickly + " unsubscribe news", "done"},
	} {
		input, want = append(input, step[0]), append(want, step[1])
	}
	login := java(t)
	login[len(login)-1] = "io.github.towlinemq.interop.Login"
	certFile, keyFile = issuer.Issue("device-1")
	got := login.run(t, input, issuer.File, certFile, keyFile)
	Equal(t, "answers", len(got), len(want))
	for index := range want {
		if !regexp.MustCompile("^" + want[index]).MatchString(got[index]) {
			t.Errorf("%s: got %q, want %q", input[index], got[index], want[index])
		}
	}
	for _, way := range []string{"SCRAM-SHA-256 .*amqp", "PLAIN .*amqp", "PLAIN .*amqps", "SCRAM-SHA-256 .*ws", "EXTERNAL .*amqps", "EXTERNAL .*wss"} {
		if !regexp.MustCompile(`"logged in" .*mechanism=` + way + "\n").MatchString(broker.Log()) {
			t.Errorf("nobody logged in by %s", way)
		}
	}
}
