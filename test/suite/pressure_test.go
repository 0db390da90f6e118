package suite

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	"github.com/Azure/go-amqp"

	"github.com/towline-mq/towline/client"
	. "github.com/towline-mq/towline/test/harness"
)

// untilRefused gives up long after any limit here.
func untilRefused(try func(attempt int) error) (err error) {
	for attempt := 0; attempt < 5000 && err == nil; attempt++ {
		err = try(attempt)
	}
	return err
}

func TestEachLimitRefusesByNameWhileOthersCarryOn(t *testing.T) {
	const memoryCap = 96 << 20
	s := start(t, `
		policy = [{match = "short", max_messages = 5, on_full = "reject"}, {match = "narrow", max_bytes = "8KiB", on_full = "reject"}]
		[limits]
		memory = "4MiB"
		disk = "64MiB"
		max_message_size = "4MiB"
		max_header_size = "4KiB"
		max_transaction_messages = 100
		max_connections = 50
		max_sessions = 10
		max_links = 10
		max_destinations = 100`)
	bystander := s.Connect()
	producer, consumer := bystander.Sender("calm"), bystander.Receiver("calm")
	sending := func(address string, message *amqp.Message) func(*Peer) error {
		return func(p *Peer) error {
			sender := p.Sender(address)
			return untilRefused(func(int) error { return sender.TrySend(message) })
		}
	}
	filtering := func(selector string) func(*Peer) error {
		return func(p *Peer) error {
			_, err := p.TryReceiver("calm", Selector(selector))
			return err
		}
	}
	for _, limit := range []struct {
		named string
		push  func(*Peer) error
		// filled is a queue whose messages take the room of every sender, until they go.
		filled string
	}{
		{named: "max_messages", push: sending("short", Small.Message("m"))},
		{named: "max_bytes", push: sending("narrow", Small.Message("m"))},
		{named: "limits.max_message_size", push: sending("work", Size(40<<20).Message("m"))},
		{named: "limits.max_header_size", push: sending("work", Small.Message("m", Property("long", strings.Repeat("x", 40<<10))))},
		{named: "256", push: sending("work", Small.Message("m", Group(strings.Repeat("g", 2560))))},
		{named: "1024", push: sending("", Small.Message("m", To(strings.Repeat("q", 2000))))},
		{named: "256 levels", push: filtering(strings.Repeat("(", 50_000) + "a" + strings.Repeat(")", 50_000))},
		{named: "limits.max_links", push: func(p *Peer) error {
			return untilRefused(func(int) error {
				_, err := p.TrySender("work", nil)
				return err
			})
		}},
		{named: "limits.max_sessions", push: func(p *Peer) error {
			for range 9 {
				_, err := p.Conn.NewSession(Context(t), nil)
				Check(t, err)
			}
			session, err := p.Conn.NewSession(Context(t), nil)
			if err == nil {
				_, err = session.NewSender(Context(t), "", nil)
			}
			return err
		}},
		{named: "limits.max_transaction_messages", push: func(*Peer) error {
			worker := s.Worker()
			defer worker.Close()
			for range 1000 {
				worker.Send("work", Small.Message("m"))
			}
			return worker.TryCommit()
		}},
		{named: "limits.max_connections", push: func(*Peer) error {
			var crowd []*client.Connection
			defer func() {
				for _, each := range crowd {
					Check(t, each.Close(Context(t)))
				}
			}()
			return untilRefused(func(int) error {
				connection, err := client.Dial(Context(t), s.Address, nil)
				if err == nil {
					crowd = append(crowd, connection)
				}
				return err
			})
		}},
		{named: "disk", filled: "work", push: sending("work", Large.Message("m"))},
		{named: "memory", filled: "work", push: func(p *Peer) error {
			sender := p.Sender("work")
			return untilRefused(func(attempt int) error {
				var batch []*amqp.Message
				for _, label := range Labels(fmt.Sprint(attempt, "-"), 500) {
					batch = append(batch, Size(0).Message(label, Ordering(label)))
				}
				return cmp.Or(sender.TryAll(batch...)...)
			})
		}},
		{named: "limits.max_destinations", push: func(p *Peer) error {
			sender := p.Sender("")
			return untilRefused(func(attempt int) error { return sender.TrySend(Small.Message("m", To(fmt.Sprint("q", attempt)))) })
		}},
	} {
		producer.Send(Small.Message("before"))
		pushy := s.Connect()
		Fails(t, limit.push(pushy), limit.named)
		consumer.Consume("before")
		if pushy.Crash(); limit.filled != "" {
			s.Purge(limit.filled)
		}
		resumes(t, producer, Small.Message("after"))
		consumer.Consume("after")
	}
	if peak, known := s.PeakMemory(); known && peak > memoryCap {
		t.Errorf("the broker took %d MiB", peak>>20)
	}
}
