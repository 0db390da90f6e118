package rocketmqfront

import (
	"errors"
	"io"
	"time"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/frontend/serial"
	"github.com/towline-mq/towline/internal/gateway"
	"github.com/towline-mq/towline/internal/rocketmq"
)

const (
	// silenceLimit is how long RocketMQ lets a connection be idle, and a member go without a heartbeat.
	silenceLimit = 2 * time.Minute
	tickInterval = 10 * time.Second
)

// conn implements gateway.Conn for one connection.
type conn struct {
	protocol *Protocol
	client   *gateway.Client
	decoder  rocketmq.Decoder
	output   output
	heard    serial.Activity
	// address is where this client reaches the broker, and storeHost the same as a message has it.
	address   string
	storeHost rocketmq.Host
	// asksNameServer says that it has asked for a route before any login.
	asksNameServer bool
	// turnedAway is the request at which the gateway refused the connection, or nil.
	turnedAway *rocketmq.Header
	// noLogin is the refusal of an unsigned request. It is repeated until the next tick, so that a stranger cannot fill the log.
	noLogin *broker.Error

	names          names
	sender         sender
	groups         groups
	pulls          pulls
	producerGroups producerGroups
	// requester is nil until the client sends a request that wants a reply.
	requester *gateway.Requester
	held      heldAnswers
	// clientID is that of the latest heartbeat, or empty.
	clientID string
}

func newConn(protocol *Protocol, client *gateway.Client) *conn {
	c := &conn{protocol: protocol, client: client, address: protocol.Advertised.For(client.Peer().Origin)}
	c.storeHost = rocketmq.HostOf(c.address)
	c.sender.init(c)
	c.groups.conn = c
	c.pulls.conn = c
	c.producerGroups.conn = c
	c.held.conn = c
	return c
}

// Input implements gateway.Conn, as do the other exported methods in this file. An unfinished frame is left to
// the gateway, which counts its memory and can move it to disk.
func (c *conn) Input(data []byte) (used int) {
	c.heard.Note()
	for len(data)-used >= rocketmq.PrefixSize && !c.client.Leaving() {
		size, err := rocketmq.FrameSize(data[used:])
		if err == nil && size > len(data)-used {
			c.awaitRest(size)
			break
		}
		var frame *rocketmq.Frame
		if err == nil {
			frame, err = c.decoder.Decode(data[used : used+size])
		}
		if err != nil {
			c.client.LogFailure(err, false)
			c.client.Leave(nil)
			break
		}
		c.serve(frame)
		if c.sender.batch != nil {
			break // the frame comes again, for the rest of its entries
		}
		used += size
		if c.client.MustYield() {
			break
		}
		if c.output.Size() > serial.MaxUnread {
			c.client.Yield()
			break
		}
	}
	c.decoder.Trim()
	c.sender.trim()
	return used
}

func (c *conn) awaitRest(frameSize int) {
	if refusal := c.client.ExpectFrame(frameSize); refusal != nil {
		c.client.LogFailure(refusal, false)
		c.client.Leave(nil)
	}
}

// handler serves a request. It answers now or later, unless it returns a refusal.
type handler func(*conn, *rocketmq.Frame) *broker.Error

func (c *conn) serve(frame *rocketmq.Frame) {
	if frame.IsAnswer() {
		c.held.release(c.held.byPush[frame.Opaque]) // the broker's other requests are one-way
		return
	}
	serve, needsLogin := handlerOf(frame.Code)
	var refusal *broker.Error
	if c.sender.batch == nil {
		refusal = c.admit(frame, needsLogin)
	}
	if refusal == nil && !c.client.Leaving() {
		refusal = serve(c, frame)
	}
	if refusal != nil {
		c.output.refuse(frame.Header, refusal)
	}
}

func handlerOf(code rocketmq.Code) (serve handler, needsLogin bool) {
	switch code {
	case rocketmq.Send, rocketmq.SendShort, rocketmq.SendBatch:
		return (*conn).send, true
	case rocketmq.EndHalf:
		return (*conn).endHalf, true
	case rocketmq.Reply, rocketmq.ReplyShort:
		return (*conn).reply, true
	case rocketmq.SendBack:
		return (*conn).sendBack, true
	case rocketmq.Pull, rocketmq.LitePull:
		return (*conn).pull, true
	case rocketmq.QueryOffset:
		return (*conn).queryOffset, true
	case rocketmq.CommitOffset:
		return (*conn).commitOffset, true
	case rocketmq.SearchOffset, rocketmq.MaxOffset, rocketmq.MinOffset:
		return (*conn).findOffset, true
	case rocketmq.Heartbeat:
		return (*conn).heartbeat, true
	case rocketmq.Unregister:
		return (*conn).unregister, true
	case rocketmq.ListMembers:
		return (*conn).listMembers, true
	case rocketmq.CheckFilter:
		return (*conn).checkFilter, true
	case rocketmq.LockQueues, rocketmq.UnlockQueues:
		return (*conn).lockQueues, true
	case rocketmq.QueryAssignment:
		return (*conn).assign, true
	case rocketmq.CreateTopic:
		return (*conn).createTopic, true
	case rocketmq.ListTopics:
		return (*conn).listTopics, true
	case rocketmq.GetRoute:
		return (*conn).route, false
	case rocketmq.GetCluster:
		return (*conn).describeCluster, false
	case rocketmq.Pop, rocketmq.PopAcknowledge, rocketmq.PopPostpone:
		return refusePop, false
	default:
		return refuseUnknown, false
	}
}

// refuseUnknown has RocketMQ's own words, which some clients look for.
func refuseUnknown(_ *conn, frame *rocketmq.Frame) *broker.Error {
	return broker.Refuse(broker.NotImplemented, " request type %d not supported", frame.Code)
}

func refusePop(*conn, *rocketmq.Frame) *broker.Error {
	return broker.Refuse(broker.NotImplemented, "POP is not supported: use a push consumer with its default settings, or a lite pull consumer")
}

func (c *conn) Congested() bool {
	return c.output.Size() > serial.MaxUnread || c.sender.awaitsAnswers()
}

func (c *conn) Kept() (frames, deliveries int) { return c.sender.memory() + c.names.size, 0 }

// Multiplexes is false, and so is Interleaves: nothing can pass a frame that has begun.
func (*conn) Multiplexes() bool { return false }

func (*conn) Interleaves() bool { return false }

func (c *conn) Pending() bool { return c.output.Pending() }

// QueuedSize is 0, since each answer goes into the next Output.
func (*conn) QueuedSize() int { return 0 }

func (c *conn) Output() [][]byte { return c.output.Take() }

func (c *conn) OutputMemory() int { return c.output.Memory() }

func (c *conn) Release() {
	c.output.Release()
	c.pulls.outbound.Trim()
}

// Tick gives a client at least as long as RocketMQ does, since nothing tells it of a shorter limit.
func (c *conn) Tick(now time.Time) {
	limit := max(c.client.IdleTimeout(), silenceLimit)
	if quiet := c.heard.Tick(now); quiet >= limit && c.client.IdleTimeout() > 0 {
		cause := broker.Refuse(broker.LimitExceeded, "the client sent nothing for %v", limit)
		c.client.LogFailure(cause, false)
		c.client.Lose(cause)
	}
	c.groups.dropSilent(now)
	c.names.forget()
	c.noLogin = nil
	if c.requester != nil {
		c.requester.Expire(now)
	}
}

func (*conn) TickInterval() time.Duration { return tickInterval }

func (c *conn) Touch() { c.heard.Note() }

func (c *conn) Depart(bool) {
	c.producerGroups.replace(nil)
	c.held.releaseAll()
	if c.requester != nil {
		c.requester.Close()
	}
}

func (c *conn) Close(cause *broker.Error) {
	if c.turnedAway != nil && cause != nil && takesPassingRefusal(*c.turnedAway) {
		c.output.refuse(*c.turnedAway, cause)
	}
	c.output.Close()
}

// Abort takes a closed socket for no failure, since the protocol has no goodbye.
func (c *conn) Abort(cause error) {
	if c.client.Leaving() {
		return
	}
	c.client.Lose(nil)
	if cause != nil && !errors.Is(cause, io.EOF) {
		c.client.LogFailure(cause, true)
	}
}

func (c *conn) Count() (sessions, links int) { return 1, c.groups.subscriptions }
