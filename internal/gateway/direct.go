package gateway

import (
	"context"
	"crypto/rand"
	"time"

	"github.com/towline-mq/towline/internal/auth"
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/core"
)

// Send stores one message for a user who has no connection, under the rules of any producer. wire is in the
// stored encoding. If a full destination blocks it, it is refused once patience ends.
func (g *Gateway) Send(patience context.Context, user *auth.User, to broker.Address, wire []byte) error {
	call := &directSend{user: user, piece: Piece{First: true, Last: true, Data: wire, To: to}, result: core.ErrStopped}
	c := g.Admit(Peer{Since: time.Now()}, call, func(c *Client) Conn {
		call.client = c
		return call
	})
	if c == nil {
		return core.ErrStopped
	}
	c.Guard(func() { c.runBatch(func() { call.Input(wire) }) })
	defer context.AfterFunc(patience, call.giveUp)()
	c.Run()
	c.endInput(nil)
	_ = c.Finish()
	return call.result
}

// directSend is both the front end and the carrier of a client that makes one send, and has no socket.
type directSend struct {
	client   *Client
	user     *auth.User
	piece    Piece
	producer *Producer
	result   error
}

// ErrNoRoom is the result of a Send that a full destination blocked for too long.
var ErrNoRoom = broker.Refuse(broker.LimitExceeded, "the destination is full (max_messages or max_bytes), and no room was made")

func (s *directSend) Input(data []byte) int {
	c := s.client
	c.login.user = s.user
	c.connect(ConnectOptions{Name: "api-" + rand.Text()}, func() {})
	// The core would make the destination even for a refusal, to fence the producer's later sends. This one has none.
	if fault := c.intake.describe(&core.Send{To: s.piece.To, Wire: data, Size: int64(len(data))}, true); fault != nil {
		s.result = fault
		c.Leave(nil)
		return len(data)
	}
	// An anonymous producer needs no permit, and is never refused.
	s.producer, _ = c.OpenProducer(ProducerOptions{}, s, func(string, *broker.Error) {})
	s.producer.Receive(&s.piece)
	return len(data)
}

// giveUp refuses the send only if it is blocked. Either way an answer follows, unless the core has failed.
func (s *directSend) giveUp() {
	c := s.client
	c.Locked(func() {
		if s.producer != nil {
			s.producer.Interrupt(ErrNoRoom)
		}
	})
	c.mailbox.Ring()
	select {
	case <-c.finished:
	case <-c.options.Core.Failed():
		c.Locked(func() { c.Leave(nil) })
	}
}

func (s *directSend) Answered(answer Answer) {
	switch {
	case answer.Refusal == nil:
		s.result = nil
	case s.producer.Interrupted() && answer.Refusal.Code == broker.LimitExceeded:
		s.result = ErrNoRoom
	default:
		s.result = answer.Refusal
	}
	s.client.Leave(nil)
}

func (s *directSend) Abort(error) { s.client.Leave(nil) }

func (*directSend) Interrupted(*broker.Error)       {}
func (*directSend) Congested() bool                 { return false }
func (*directSend) Kept() (int, int)                { return 0, 0 }
func (*directSend) Multiplexes() bool               { return false }
func (*directSend) Interleaves() bool               { return false }
func (*directSend) Pending() bool                   { return false }
func (*directSend) QueuedSize() int                 { return 0 }
func (*directSend) Output() [][]byte                { return nil }
func (*directSend) OutputMemory() int               { return 0 }
func (*directSend) Release()                        {}
func (*directSend) Tick(time.Time)                  {}
func (*directSend) TickInterval() time.Duration     { return time.Hour }
func (*directSend) Touch()                          {}
func (*directSend) Depart(bool)                     {}
func (*directSend) Close(*broker.Error)             {}
func (*directSend) Count() (int, int)               { return 0, 0 }
func (*directSend) Write([][]byte, time.Time) error { return nil }
func (*directSend) LimitUnsent()                    {}
func (*directSend) TickIn(time.Duration)            {}
func (*directSend) HangUp()                         {}
func (*directSend) Drop()                           {}
