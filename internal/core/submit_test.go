package core

import (
	"context"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/towline-mq/towline/internal/auth"
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/engine"
	"github.com/towline-mq/towline/internal/message"
	"github.com/towline-mq/towline/internal/queue"
)

var work = broker.Address{Kind: broker.Queue, Name: "work"}

// caller is one client of Submit.
type caller struct {
	*operatorRig
	id      ClientID
	mailbox *Mailbox
	unread  []Event
}

func (r *operatorRig) connect(id ClientID, options ClientOptions) (*caller, *broker.Error) {
	c := &caller{operatorRig: r, id: id, mailbox: NewMailbox()}
	options.Mailbox = c.mailbox
	options.User = auth.Everyone()
	c.submit(func(b *Batch) { b.Connect(options, 1) })
	return c, c.next(Answered).Answer.Err
}

func newCaller(t *testing.T) *caller {
	c, refusal := newOperatorRig(t, engine.Routing{}).connect(1, ClientOptions{Name: "first"})
	c.equal("the refusal", refusal, (*broker.Error)(nil))
	return c
}

func (c *caller) submit(fill func(*Batch)) {
	batch := Batch{Client: c.id}
	fill(&batch)
	c.core.Submit(&batch)
}

func (c *caller) next(kind EventKind) Event {
	c.t.Helper()
	for len(c.unread) == 0 {
		select {
		case <-c.mailbox.Bell():
			c.unread = slices.Clone(c.mailbox.Take())
		case <-time.After(time.Minute):
			c.t.Fatalf("no event of kind %d came", kind)
		}
	}
	event := c.unread[0]
	c.unread = c.unread[1:]
	event.Body.Release()
	c.equal("the kind of the event", event.Kind, kind)
	return event
}

func (c *caller) depth() (ready, inFlight int64) {
	status, err := c.Status(broker.Queue, work.Name)
	c.must(err)
	return status.Queue.Ready, status.Queue.InFlight
}

func addSend(b *Batch, producer, transaction ID, token uint64) {
	wire := message.AppendContent(nil, message.TextBody, []byte("body"))
	*b.Send(producer) = Send{Token: token, Transaction: transaction, Wire: wire, Size: int64(len(wire)), Durable: true}
}

func TestOneBatchMayUseTheIDsThatItIntroduces(t *testing.T) {
	c := newCaller(t)
	c.submit(func(b *Batch) {
		b.Tell(OpenProducer{ID: 7, Address: work})
		b.Tell(Begin{ID: 8})
		addSend(b, 7, 8, 40)
		addSend(b, 7, 8, 41)
		b.Tell(EndTransaction{ID: 8, Commit: true})
	})
	sends := c.next(Confirmed)
	c.equal("the sends", []any{sends.Link, sends.Token, sends.Count}, []any{ID(7), uint64(40), 2})
	c.equal("the commit", c.next(Confirmed).Link, ID(8))

	c.submit(func(b *Batch) {
		b.Tell(OpenConsumer{ID: 9, Address: work, Outflow: new(Outflow)})
		b.Flow(9, queue.Grant{Messages: 1, Window: 1 << 20}, 0)
	})
	delivered := c.next(Delivered)
	c.equal("the consumer", delivered.Link, ID(9))
	c.submit(func(b *Batch) {
		b.Settle(9, delivered.Delivery.Position, Settlement{Outcome: queue.Accept})
		b.Ask(CloseConsumer{ID: 9}, 2)
	})
	c.equal("the answer's token", c.next(Answered).Token, uint64(2))
	ready, inFlight := c.depth()
	c.equal("what is left", []int64{ready, inFlight}, []int64{1, 0})
}

func TestWhatNamesAnUnknownIDIsRefusedAndFailsItsTransaction(t *testing.T) {
	for name, add := range map[string]func(*Batch){
		"a send of no producer":       func(b *Batch) { addSend(b, 99, 2, 0) },
		"a settlement of no consumer": func(b *Batch) { b.Settle(99, 1, Settlement{Transaction: 2}) },
	} {
		t.Run(name, func(t *testing.T) {
			c := newCaller(t)
			c.submit(func(b *Batch) {
				b.Tell(Begin{ID: 2})
				add(b)
				b.Tell(EndTransaction{ID: 2, Commit: true})
			})
			refused := c.next(Refused)
			if refused.Link == 99 {
				refused = c.next(Refused)
			}
			c.equal("the commit's refusal", []any{refused.Link, refused.Err.Code}, []any{ID(2), broker.RolledBack})
		})
	}
}

func TestASendThatOutlastsItsTransactionIsNotStored(t *testing.T) {
	c := newCaller(t)
	c.submit(func(b *Batch) {
		b.Tell(OpenProducer{ID: 1, Address: work})
		b.Tell(Begin{ID: 2})
		b.Tell(EndTransaction{ID: 2})
	})
	c.next(Confirmed)
	c.submit(func(b *Batch) { addSend(b, 1, 2, 0) })
	c.equal("the refusal", c.next(Refused).Err.Text, "the transaction has ended")
}

func TestTheCommandsOfAClientThatIsNotConnectedAreDropped(t *testing.T) {
	first := newCaller(t)
	refused, refusal := first.connect(2, ClientOptions{Name: "first", Sole: true})
	first.equal("the refusal", refusal.Code, broker.ClientIDTaken)
	first.submit(func(b *Batch) { b.Ask(Disconnect{How: Orderly}, 2) })
	first.next(Answered)
	for _, each := range []*caller{refused, first} {
		each.submit(func(b *Batch) {
			b.Tell(OpenProducer{ID: 1, Address: work})
			addSend(b, 1, 0, 0)
		})
	}
	first.must(first.Sync(t.Context()))
	ready, _ := first.depth()
	first.equal("the messages", ready, int64(0))
}

// stuckLog takes no line until it is freed.
type stuckLog struct {
	slog.Handler
	freed    chan struct{}
	mutex    sync.Mutex
	messages []string
}

func (l *stuckLog) Enabled(context.Context, slog.Level) bool { return true }

func (l *stuckLog) Handle(_ context.Context, record slog.Record) error {
	<-l.freed
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.messages = append(l.messages, record.Message)
	return nil
}

func TestAStuckLogHoldsNobodyAndOwnsUpToWhatItDropped(t *testing.T) {
	log := &stuckLog{freed: make(chan struct{})}
	lines := startLogQueue(slog.New(log))
	for range 2 * maxWaitingLines {
		lines.logger().Info("a line")
	}
	close(log.freed)
	lines.stop()
	warnings := slices.DeleteFunc(slices.Clone(log.messages), func(each string) bool { return !strings.HasPrefix(each, "dropped lines") })
	if len(log.messages) < maxWaitingLines || len(warnings) != 1 {
		t.Errorf("%d lines were written, with %d warnings", len(log.messages), len(warnings))
	}
}

func TestClientsWithTheSameIDsGetOnlyTheirOwnConfirmations(t *testing.T) {
	first := newCaller(t)
	second, _ := first.connect(2, ClientOptions{Name: "second"})
	// One step takes both sends, as when a full queue makes room.
	first.core.do(func(*engine.Engine) {
		for token, each := range []*caller{first, second} {
			batch := Batch{Client: each.id}
			batch.Tell(OpenProducer{ID: 1, Address: work})
			addSend(&batch, 1, 0, uint64(token))
			for index := range batch.commands {
				first.core.clients.byID[each.id].run(&batch, &batch.commands[index])
			}
		}
	})
	for token, each := range []*caller{first, second} {
		confirmed := each.next(Confirmed)
		first.equal("the confirmation", []any{confirmed.Token, confirmed.Count}, []any{uint64(token), 1})
	}
}
