package stompfront

import (
	"bytes"
	"errors"
	"fmt"
	"time"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/frontend/serial"
	"github.com/towline-mq/towline/internal/gateway"
	"github.com/towline-mq/towline/internal/stomp"
)

// conn implements gateway.Conn for one connection.
type conn struct {
	protocol *Protocol
	client   *gateway.Client
	parser   *stomp.Parser
	output   output
	beats    heartBeats
	receipts receipts
	// progress is noted unless a full destination blocks the sends, and whenever a frame is answered.
	progress serial.Activity

	// clientID is the one that CONNECT gave, if any.
	clientID string
	// held is set while a frame waits for an answer, and the later ones with it.
	held bool
	// streaming says that the frame that is being read is a SEND, and past its head.
	streaming bool
	// unconfirmed says that a frame with no receipt, such as an ACK, may not be stored yet.
	unconfirmed bool
	// farewell is set by DISCONNECT, with its receipt.
	farewell *receipt
	failure  *failure

	sender        sender
	temporaries   temporaries
	subscriptions subscriptions
	transactions  map[string]*transaction
}

// failure is the earliest frame that has failed.
type failure struct {
	cause   *broker.Error
	number  uint64
	headers stomp.Headers // for the ERROR
}

func newConn(protocol *Protocol, client *gateway.Client) *conn {
	c := &conn{protocol: protocol, client: client, parser: stomp.NewParser(int(client.MaxHeaderSize()))}
	c.receipts.output = &c.output
	c.sender.conn = c
	c.subscriptions.conn = c
	return c
}

// Input implements gateway.Conn, as do the other exported methods in this file.
func (c *conn) Input(data []byte) (used int) {
	if len(data) > 0 {
		c.beats.heard.Note()
	}
	frameStart := 0
	for used < len(data) && !c.held && !c.client.Leaving() {
		if c.parser.Between() {
			frameStart = used
			c.streaming = false
		}
		step, count, err := c.parser.Next(data[used:])
		used += count
		if fault, failed := errors.AsType[*stomp.Fault](err); failed {
			c.failParsing(fault)
		} else if refusal := c.take(step); refusal != nil {
			c.failFrame(step.Frame, refusal)
		}
	}
	if c.held || c.client.Leaving() {
		return used
	}
	return c.leaveUnfinished(frameStart, used)
}

// leaveUnfinished returns how much of the input is used. All of an unfinished frame but a SEND's body is left
// to the gateway, which counts its memory and can move it to disk.
func (c *conn) leaveUnfinished(frameStart, end int) (used int) {
	if c.parser.Between() || c.streaming {
		c.parser.Trim()
		c.sender.trim()
		return end
	}
	if int64(end-frameStart) > 2*c.client.MaxHeaderSize() {
		c.fail(c.receipts.next, broker.Refuse(broker.Malformed, "only a SEND frame can have a body"), nil)
	}
	c.parser.Rewind()
	return frameStart
}

// take acts on a SEND as it streams by, and on any other frame at its end.
func (c *conn) take(step stomp.Step) *broker.Error {
	if step.Frame == nil {
		return nil
	}
	if step.Kind == stomp.FrameHead {
		if refusal := c.tidyHead(step.Frame); refusal != nil {
			return refusal
		}
	}
	command := step.Frame.Command
	connects := command == stomp.Connect || command == stomp.Stomp
	switch {
	case step.Kind == stomp.FrameHead && !connects && !c.client.Connected():
		return broker.Refuse(broker.NotAllowed, "the first frame must be CONNECT or STOMP, and is %v", command)
	case command == stomp.Send:
		c.streaming = true
		return c.sender.take(step)
	case step.Kind == stomp.BodyPiece && len(bytes.Trim(step.Body, "\r\n")) > 0:
		return broker.Refuse(broker.Malformed, "a %v frame cannot have a body", command)
	case step.Kind == stomp.FrameEnd:
		return c.act(step.Frame)
	default:
		return nil
	}
}

func (c *conn) act(frame *stomp.Frame) *broker.Error {
	switch frame.Command {
	case stomp.Connect, stomp.Stomp:
		return c.connect(frame)
	case stomp.Subscribe:
		return c.subscriptions.subscribe(frame)
	case stomp.Unsubscribe:
		return c.subscriptions.unsubscribe(frame)
	case stomp.Ack:
		return c.subscriptions.acknowledge(frame, gateway.Accept)
	case stomp.Nack:
		return c.subscriptions.acknowledge(frame, gateway.Fail)
	case stomp.Begin:
		return c.begin(frame)
	case stomp.Commit, stomp.Abort:
		return c.endTransaction(frame)
	default:
		c.disconnect(frame)
		return nil
	}
}

// hold stops the input until resume is called. The frame that is being read stays as it is meanwhile.
func (c *conn) hold() (resume func()) {
	c.held = true
	resumeReader := c.client.HoldInput()
	return func() {
		c.held = false
		resumeReader()
	}
}

// disconnect leaves only once every earlier frame is answered, so that no send is lost to a full destination.
func (c *conn) disconnect(frame *stomp.Frame) {
	c.hold()
	c.farewell = new(receiptOf(frame))
	number := c.receipts.expect(receipt{})
	c.subscriptions.closeAll(func() { c.finish(number, nil) })
}

// finish takes the result of a frame that was expected.
func (c *conn) finish(number uint64, refusal *broker.Error) {
	if refusal != nil {
		c.fail(number, refusal, c.receipts.incomplete[number].headers())
		return
	}
	c.receipts.complete(number)
	c.progress.Note()
	if c.farewell != nil && c.receipts.waiting() == 0 {
		c.client.Leave(nil)
	}
}

// confirm answers a frame that cannot fail any more, if it asks for a receipt.
func (c *conn) confirm(frame *stomp.Frame) {
	if wanted := receiptOf(frame); wanted.asked {
		c.awaitStored(wanted)
	} else {
		c.unconfirmed = true
	}
}

// awaitStored holds a receipt, and all later ones, until the frames so far are stored.
func (c *conn) awaitStored(wanted receipt) {
	c.unconfirmed = false
	number := c.receipts.expect(wanted)
	c.client.WhenStored(func() { c.finish(number, nil) })
}

func (c *conn) failParsing(fault *stomp.Fault) {
	cause := broker.Refuse(broker.Malformed, "%v", fault)
	if errors.Is(fault.Cause, stomp.ErrHeadSize) {
		cause.Text += " (limits.max_header_size)"
	}
	c.fail(c.receipts.next, cause, receipt{fault.Receipt, fault.Receipt != ""}.headers())
}

func (c *conn) failFrame(frame *stomp.Frame, cause *broker.Error) {
	c.fail(c.receipts.next, cause, receiptOf(frame).headers())
}

// fail ends the connection. The ERROR is for the earliest frame that fails, unless the broker had a reason
// of its own first. Earlier frames still get their receipts.
func (c *conn) fail(number uint64, cause *broker.Error, headers stomp.Headers) {
	switch {
	case !c.client.Leaving():
		c.client.LogFailure(cause, false)
		c.client.Leave(nil)
	case c.failure == nil || c.failure.number <= number:
		return
	}
	c.failure = &failure{cause, number, headers}
}

func (c *conn) Congested() bool {
	return c.awaitsAnswers() || c.output.Size() > serial.MaxUnread
}

// Multiplexes is false, and so is Interleaves: nothing can pass a frame that has begun.
func (*conn) Multiplexes() bool { return false }

func (*conn) Interleaves() bool { return false }

func (c *conn) Pending() bool { return c.output.Pending() }

// QueuedSize is 0, since all that a subscription is sent goes into the next Output.
func (*conn) QueuedSize() int { return 0 }

func (c *conn) Output() [][]byte {
	if c.output.Pending() {
		c.beats.spoke.Note()
	}
	c.subscriptions.giveUpScratch()
	return c.output.Take()
}

func (c *conn) OutputMemory() int { return c.output.Memory() }

func (c *conn) Release() { c.output.Release() }

func (c *conn) Tick(now time.Time) {
	beat, silent := c.beats.tick(now)
	if silent {
		cause := broker.Refuse(broker.LimitExceeded, "the client promised heart-beats, and sent nothing for %v", c.beats.patience)
		c.client.Lose(cause)
		c.client.LogFailure(cause, false)
	} else if beat {
		c.output.beat()
	}
	c.checkStall(now)
}

func (c *conn) TickInterval() time.Duration {
	return min(c.beats.tickInterval(), serial.StallLimit(c.client)/4)
}

func (c *conn) Touch() { c.beats.heard.Note() }

func (c *conn) Depart(orderly bool) {
	if orderly {
		c.subscriptions.markReached()
	}
}

func (c *conn) Close(cause *broker.Error) {
	switch {
	case c.failure != nil:
		c.output.fail(c.failure.cause.Text, c.failure.headers)
	case cause != nil:
		c.output.fail(cause.Text, nil)
	case c.farewell != nil && c.receipts.waiting() == 0:
		c.receipts.send(*c.farewell)
	}
	c.output.Close()
}

// Abort keeps the output: a client that has only stopped sending may still read its receipts.
func (c *conn) Abort(cause error) {
	if !c.client.Leaving() {
		c.client.Lose(nil)
		c.client.LogFailure(fmt.Errorf("the connection ended without DISCONNECT: %w", cause), true)
	}
}

func (c *conn) Count() (sessions, links int) { return 1, len(c.subscriptions.byID) }
