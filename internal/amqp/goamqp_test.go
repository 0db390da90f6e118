package amqp

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	goamqp "github.com/Azure/go-amqp"

	"github.com/towline-mq/towline/internal/transport"
)

// relay is a server with one queue in memory, driven as the package comment says.
type relay struct {
	NopHandler
	mu       sync.Mutex
	conn     *Conn
	wake     chan struct{}
	queue    [][]byte
	arriving []byte
	consumer *Link
	outcomes []Outcome
}

func (r *relay) OnOpen(*Open) { _ = r.conn.Open(Open{ContainerID: "relay"}) }

func (r *relay) OnAttach(l *Link, attach *Attach) {
	if l.Role() == Receiver && attach.Target.Address != "q" || l.Role() == Sender && attach.Source.Address != "q" {
		l.Refuse(Errorf(ConditionNotFound, "no such queue"))
		return
	}
	_ = l.Accept(attach.Answer())
	l.SetCredit(2)
	if l.Role() == Sender {
		r.consumer = l
	}
}

func (r *relay) OnTransfer(l *Link, in *Incoming) {
	if bytes.Contains(in.Payload, []byte("poison")) {
		l.Settle(in.ID, State{Outcome: Rejected, Error: Errorf(ConditionNotAllowed, "poison")})
		r.arriving = nil
	} else {
		r.arriving = append(r.arriving, in.Payload...)
		if !in.More {
			r.queue, r.arriving = append(r.queue, r.arriving), nil
			l.Settle(in.ID, accepted)
		}
	}
	l.SetCredit(2)
	r.dispatch()
}

func (r *relay) dispatch() {
	for r.consumer != nil && r.consumer.Credit() > 0 && len(r.queue) > 0 {
		_ = r.consumer.Send(&Delivery{Payload: [3][]byte{r.queue[0]}})
		r.queue = r.queue[1:]
	}
}

func (r *relay) OnFlow(l *Link) {
	r.dispatch()
	l.Drained(l.DrainTicket())
}

func (r *relay) OnDisposition(l *Link, update *Update) {
	if l.Role() == Sender {
		r.outcomes = append(r.outcomes, update.State.Outcome)
		l.Settle(update.ID, State{Outcome: update.State.Outcome})
	}
}

func (r *relay) OnDetach(l *Link, ending Ending) { l.Detach(ending.Closed, nil) }
func (r *relay) OnEnd(s *Session, _ Ending)      { s.End(nil) }
func (r *relay) OnClose(Ending)                  { r.conn.Close(nil) }

func (r *relay) do(f func()) {
	r.mu.Lock()
	f()
	r.mu.Unlock()
	select {
	case r.wake <- struct{}{}:
	default:
	}
}

func (r *relay) read(socket net.Conn) {
	var in transport.ReadBuffer
	defer in.Free()
	for {
		n, err := socket.Read(in.Space())
		r.do(func() { in.Feed(r.conn, n) })
		if err != nil {
			r.do(func() { r.conn.Abort(err) })
			return
		}
	}
}

func (r *relay) write(socket net.Conn) {
	defer socket.Close()
	var out Output
	ticks := time.Tick(time.Second)
	for {
		r.mu.Lock()
		r.conn.Output(&out)
		more, done := r.conn.Pending(), r.conn.Done()
		r.mu.Unlock()
		_, err := out.WriteTo(socket)
		out.Release()
		if err != nil || done {
			return
		}
		if !more {
			select {
			case <-r.wake:
			case now := <-ticks:
				r.do(func() { r.conn.Tick(now) })
			}
		}
	}
}

// socketLike gives a pipe the error that go-amqp expects from reading a socket that it has closed.
type socketLike struct{ net.Conn }

func (s socketLike) Read(b []byte) (int, error) {
	n, err := s.Conn.Read(b)
	if errors.Is(err, io.ErrClosedPipe) {
		err = net.ErrClosed
	}
	return n, err
}

func withGoAMQP(t *testing.T, options *goamqp.ConnOptions, test func(context.Context, *testing.T, *relay, *goamqp.Session)) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		near, far := net.Pipe()
		defer near.Close()
		r := &relay{wake: make(chan struct{}, 1)}
		r.conn = NewServer(Config{Mechanisms: []Mechanism{Anonymous()}, SessionWindow: 4, IdleTimeout: 10 * time.Second}, r)
		go r.read(far)
		go r.write(far)
		conn, err := goamqp.NewConn(ctx, socketLike{near}, options)
		succeed(t, err)
		session, err := conn.NewSession(ctx, nil)
		succeed(t, err)
		test(ctx, t, r, session)
		succeed(t, session.Close(ctx))
		succeed(t, conn.Close())
	})
}

func TestGoAMQPSendsAndReceives(t *testing.T) {
	for name, known := range map[string]struct {
		options *goamqp.ConnOptions
		mode    goamqp.ReceiverSettleMode
	}{
		"without SASL":                {nil, goamqp.ReceiverSettleModeFirst},
		"small frames, settle second": {&goamqp.ConnOptions{SASLType: goamqp.SASLTypeAnonymous(), MaxFrameSize: 1024}, goamqp.ReceiverSettleModeSecond},
	} {
		t.Run(name, func(t *testing.T) {
			withGoAMQP(t, known.options, func(ctx context.Context, t *testing.T, r *relay, session *goamqp.Session) {
				sender, err := session.NewSender(ctx, "q", nil)
				succeed(t, err)
				receiver, err := session.NewReceiver(ctx, "q", &goamqp.ReceiverOptions{SettlementMode: &known.mode})
				succeed(t, err)
				settlers := []func(*goamqp.Message) error{
					func(m *goamqp.Message) error { return receiver.AcceptMessage(ctx, m) },
					func(m *goamqp.Message) error { return receiver.RejectMessage(ctx, m, &goamqp.Error{Condition: "x"}) },
					func(m *goamqp.Message) error { return receiver.ReleaseMessage(ctx, m) },
					func(m *goamqp.Message) error { return receiver.ModifyMessage(ctx, m, nil) },
				}
				for i, size := range []int{1, 1000, 70_000, 1 << 20} {
					succeed(t, sender.Send(ctx, goamqp.NewMessage(pattern(size)), nil))
					m, err := receiver.Receive(ctx, nil)
					succeed(t, err)
					equal(t, bytes.Equal(m.GetData(), pattern(size)), true)
					succeed(t, settlers[i](m))
				}
				succeed(t, errors.Join(sender.Close(ctx), receiver.Close(ctx)))
				r.do(func() { equal(t, r.outcomes, []Outcome{Accepted, Rejected, Released, Modified}) })
			})
		})
	}
}

func TestGoAMQPHearsRefusals(t *testing.T) {
	withGoAMQP(t, &goamqp.ConnOptions{MaxFrameSize: 1024}, func(ctx context.Context, t *testing.T, _ *relay, session *goamqp.Session) {
		condition := func(err error) goamqp.ErrCond {
			var e *goamqp.Error
			equal(t, errors.As(err, &e), true)
			return e.Condition
		}
		_, err := session.NewSender(ctx, "other", nil)
		equal(t, condition(err), goamqp.ErrCondNotFound)
		_, err = session.NewReceiver(ctx, "other", nil)
		equal(t, condition(err), goamqp.ErrCondNotFound)

		sender, err := session.NewSender(ctx, "q", nil)
		succeed(t, err)
		err = sender.Send(ctx, goamqp.NewMessage(append([]byte("poison"), make([]byte, 50_000)...)), nil)
		equal(t, condition(err), goamqp.ErrCondNotAllowed)
		succeed(t, sender.Send(ctx, goamqp.NewMessage([]byte("fine")), nil))
	})
}

func TestGoAMQPDrainsAndIdles(t *testing.T) {
	withGoAMQP(t, &goamqp.ConnOptions{IdleTimeout: 8 * time.Second}, func(ctx context.Context, t *testing.T, _ *relay, session *goamqp.Session) {
		receiver, err := session.NewReceiver(ctx, "q", &goamqp.ReceiverOptions{Credit: -1})
		succeed(t, err)
		succeed(t, receiver.IssueCredit(5))
		synctest.Wait()
		succeed(t, receiver.DrainCredit(ctx, nil))
		time.Sleep(2 * time.Minute) // on the bubble's clock; only heartbeats keep both sides alive

		sender, err := session.NewSender(ctx, "q", nil)
		succeed(t, err)
		succeed(t, sender.Send(ctx, goamqp.NewMessage([]byte("x")), nil))
		synctest.Wait()
		equal(t, receiver.Prefetched(), nil)
		succeed(t, receiver.IssueCredit(1))
		_, err = receiver.Receive(ctx, nil)
		succeed(t, err)
	})
}

func TestGoAMQPReadsAndWritesTheSameValues(t *testing.T) {
	ours := []any{true, uint8(1), uint16(2), uint32(300), uint64(4), int8(-5), int16(-6), int32(-700), int64(-8), float32(1.5), 2.5, "text", []byte{9}, []any{"nested"}}
	theirs, err := (&goamqp.Message{Value: ours}).MarshalBinary()
	succeed(t, err)
	value, _, err := Decode(theirs)
	succeed(t, err)
	equal[any](t, value, Described{DescriptorValue, ours})

	b, err := AppendValue(nil, value)
	succeed(t, err)
	var m goamqp.Message
	succeed(t, m.UnmarshalBinary(b))
	equal[any](t, m.Value, ours)
}
