//go:build interop

package interop

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	. "github.com/towline-mq/towline/test/harness"
)

// peer is a client. The ones that are programs have two commands:
//
//	send HOST:PORT ADDRESS            sends each line of its input
//	receive HOST:PORT ADDRESS COUNT   accepts messages, and prints a line for each
//
// A line's fields are separated by tabs: the subject, "text" or "bytes", the
// body in base64, and NAME:TYPE:VALUE for each property, with Java's type names.
type peer interface {
	send(t *testing.T, broker *Broker, address string, lines []string)
	receive(t *testing.T, broker *Broker, address string, count int) []string
}

func (p program) send(t *testing.T, broker *Broker, address string, lines []string) {
	t.Helper()
	p.run(t, lines, "send", broker.Address, address)
}

func (p program) receive(t *testing.T, broker *Broker, address string, count int) []string {
	t.Helper()
	return p.run(t, nil, "receive", broker.Address, address, fmt.Sprint(count))
}

func peers(t *testing.T) map[string]peer {
	return map[string]peer{
		"jms": java(t), "activemq": javaMain(t, "Peer", "activemq"), "go-amqp": goPeer{}, "proton": python("peer.py"), "rhea": node("peer.js"),
	}
}

func line(subject, kind string, body []byte, properties ...string) string {
	return strings.Join(append([]string{subject, kind, base64.StdEncoding.EncodeToString(body)}, properties...), "\t")
}

func samples(sender string) []string {
	properties := []string{
		"yes:boolean:true", "no:boolean:false", "b:byte:-128", "s:short:-32768", "i:integer:-2147483648", "one:integer:1",
		"l:long:1099511627777", "two:long:2", "f:float:1.5", "d:double:-0.1", "text:string:größe: 大小 🙂", "empty:string:",
	}
	const prose = "größe 大小 🙂\r\n\t"
	return []string{
		line(sender+" small text", "text", []byte(prose), properties...),
		line(sender+" large text", "text", []byte(strings.Repeat(prose, 60_000)), properties...),
		line(sender+" small bytes", "bytes", Body(sender, 100), properties...),
		line(sender+" large bytes", "bytes", Body(sender, int(Large)), properties...),
		line(sender+" empty text", "text", nil),
		line(sender+" empty bytes", "bytes", nil),
	}
}

var numericType = regexp.MustCompile(`:(byte|short|integer|long|float|double):`)

// expectLines reads a consumer group of the topic "exchange" to its end.
func expectLines(t *testing.T, broker *Broker, name string, reader peer, want []string) {
	t.Helper()
	got := reader.receive(t, broker, "topic://exchange::"+name, len(want))
	Equal(t, "the number of messages", len(got), len(want))
	for index, sent := range want {
		if name == "rhea" { // JavaScript has one type of number
			sent = numericType.ReplaceAllString(sent, ":number:")
		}
		Equal(t, "a message", summary(got[index]), summary(sent))
	}
	broker.AwaitRemoved("exchange::"+name, "acknowledged", len(want))
}

func summary(line string) []string {
	fields := strings.Split(line, "\t")
	if len(fields) > 2 {
		fields[2] = fmt.Sprintf("%d letters, %.8x", len(fields[2]), sha256.Sum256([]byte(fields[2])))
		slices.Sort(fields[3:])
	}
	return fields
}

// startExchange returns a broker on which each client has a consumer group.
func startExchange(t *testing.T) *Broker {
	broker := Start(t, "")
	for name := range peers(t) {
		broker.Connect().Receiver("topic://exchange::" + name).Close()
	}
	return broker
}

func TestEachClientReadsWhatEachSent(t *testing.T) {
	t.Parallel()
	broker := startExchange(t)
	var sent []string
	for name, sender := range peers(t) {
		sender.send(t, broker, "topic://exchange", samples(name))
		sent = append(sent, samples(name)...)
	}
	broker.Restart()
	for name, reader := range peers(t) {
		t.Log("reading with", name)
		expectLines(t, broker, name, reader, sent)
	}
}

// Qpid JMS and Proton keep only the last data section of a message.
func TestEachClientReadsAPipeIntoTowlineSend(t *testing.T) {
	t.Parallel()
	const length = 5<<20 + 1
	broker := startExchange(t)
	command := Command(t, "send", "--url", broker.Address, "--subject", "piped", "topic://exchange")
	command.Stdin = Stream("piped", length)
	if output, err := command.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	for name, reader := range peers(t) {
		t.Log("reading with", name)
		expectLines(t, broker, name, reader, []string{line("piped", "bytes", Body("piped", length))})
	}
}
