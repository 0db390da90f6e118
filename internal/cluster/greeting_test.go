package cluster

import (
	"bytes"
	"crypto/tls"
	"io"
	"log/slog"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	amqpfront "github.com/towline-mq/towline/internal/frontend/amqp"

	"go.uber.org/goleak"

	"github.com/towline-mq/towline/internal/core"
	"github.com/towline-mq/towline/internal/replica"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// besideAFake starts the member a, whose only other member is the test.
func besideAFake(t *testing.T) (member *Member, fake net.Listener, directory string) {
	own, fake, directory := must(net.Listen("tcp", "127.0.0.1:0")), must(net.Listen("tcp", "127.0.0.1:0")), t.TempDir()
	member = must(New(Options{
		Core:    core.Options{Directory: directory, Name: "a", Logger: slog.New(slog.DiscardHandler)},
		Members: map[string]string{"a": own.Addr().String(), "b": fake.Addr().String()}, Secret: "secret", ElectionTimeout: time.Second, Listener: own,
	}))
	member.Start()
	t.Cleanup(func() {
		_ = fake.Close()
		if err := member.Close(); err != nil {
			t.Error(err)
		}
	})
	return member, fake, directory
}

func TestVersionsAreNegotiated(t *testing.T) {
	member, fake, directory := besideAFake(t)
	later := &greeting{Oldest: 2, Newest: 3, Name: "b", Names: []string{"a", "b"}, Purpose: forProbe, identity: identity{Standing: standingBlank}}
	const want = "it speaks versions 2 to 3 of the cluster's protocol, and this member 1 to 1"
	for !strings.Contains(member.Describe().Waiting, want) {
		w := newWire(must(fake.Accept()), tls.Server, member.tls)
		if hear(w, new(greeting)) == nil {
			_ = w.tell(later)
		}
		w.drop()
	}
	if files := must(os.ReadDir(directory)); len(files) != 1 {
		t.Errorf("it has written %v", files)
	}
	for oldest, refusal := range map[int]string{2: want + ": upgrade the older one", 1: ""} {
		later.Oldest = oldest
		w, answer := newWire(must(net.Dial("tcp", member.options.Listener.Addr().String())), tls.Client, member.tls), new(greeting)
		// A later release may add fields.
		err := w.tell(struct {
			*greeting
			Novelty int
		}{later, 1})
		if _ = hear(w, answer); err != nil || answer.Name != "a" || answer.Refusal != refusal {
			t.Errorf("from version %d on: got %+v, %v", oldest, answer, err)
		}
		w.drop()
	}
}

func TestOnlyTheSecretGetsAGreeting(t *testing.T) {
	member, _, _ := besideAFake(t)
	impostor := must(keysOf("guess")).tls
	impostor.VerifyConnection = nil
	copied := impostor.Clone()
	copied.Certificates = []tls.Certificate{{Certificate: member.tls.Certificates[0].Certificate, PrivateKey: impostor.Certificates[0].PrivateKey}}
	for name, config := range map[string]*tls.Config{"another key": impostor, "a copied certificate": copied, "no certificate": {InsecureSkipVerify: true}} {
		w := newWire(must(net.Dial("tcp", member.options.Listener.Addr().String())), tls.Client, config)
		_ = w.tell(&greeting{Oldest: 1, Newest: 1, Name: "b", Names: []string{"a", "b"}, Purpose: forProbe})
		if answer, _ := io.ReadAll(w); len(answer) > 0 {
			t.Errorf("%s was told %q", name, answer)
		}
		w.drop()
	}
}

func TestListsAgreeIfTheClusterHasHadBoth(t *testing.T) {
	three, four := []string{"a", "b", "c"}, []string{"a", "b", "c", "d"}
	grown := replica.Roster{Version: 9, Lists: [][]string{three, four}}
	for name, each := range map[string]struct {
		names  []string
		roster replica.Roster
		agrees bool
	}{
		"the same": {three, replica.Roster{}, true}, "before an add": {four, replica.Roster{Version: 1, Lists: [][]string{three}}, false},
		"after an add": {four, grown, true}, "never": {[]string{"a", "b", "x"}, grown, false},
	} {
		ours, theirs := &greeting{Names: three}, &greeting{Names: each.names, identity: identity{Roster: each.roster}}
		if (disagreement(ours, theirs) == nil) != each.agrees || (disagreement(theirs, ours) == nil) != each.agrees {
			t.Errorf("%s: got %v", name, disagreement(ours, theirs))
		}
	}
}

func FuzzWhatMembersSay(f *testing.F) {
	f.Add(append(must(appendHead(nil, appendOf(2))), "\x00\x00\x00\x01a\x00\x00\x00\x00"...))
	f.Add([]byte("\x00\x00\x00\x44" + `{"names":["a"],"roster":{"version":2,"seats":[{"name":"a","id":1}]}}`))
	f.Add(must(appendHead(nil, heartbeatWithNotice())))
	f.Add([]byte("AMQP\x00\x01\x00\x00\x00\x00\x00\x0c\x02\x00\x00\x00\x00\x53\x10\x45"))
	f.Fuzz(func(t *testing.T, input []byte) {
		if theirs := new(greeting); hear(bytes.NewReader(input), theirs) == nil {
			_ = disagreement(&greeting{Oldest: 1, Newest: 1}, theirs)
			_, _ = theirs.Client.origin("")
			leaderAmong([]*greeting{theirs})
		}
		if message, err := newMessageReader(bytes.NewReader(input)).read(); err == nil && len(message.Payloads) != len(message.Raft.GetEntries()) {
			t.Fatalf("got %+v", message)
		}
		var protocol amqpfront.Protocol
		if whole := protocol.Follow().Follow(input, true); protocol.Follow().Follow(input[:whole], true) != whole {
			t.Fatalf("%d bytes are whole frames only with what follows", whole)
		}
	})
}
