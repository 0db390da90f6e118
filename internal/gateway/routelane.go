package gateway

import (
	"fmt"
	"math"
	"time"

	"github.com/towline-mq/towline/internal/amqp"
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/engine"
	"github.com/towline-mq/towline/internal/queue"
)

// lane is what a forwarder knows of one of the engine's lanes, from one link to the next.
type lane struct {
	*forwarder
	source *engine.Lane
	// pending is set from the engine's offer until the lane has a consumer.
	pending bool
	current *outlet
	resting bool
	// rest is how long it waited after its last refusal, or 0 if there has been none.
	rest    time.Duration
	stalled bool
	logged  string
	used    bool // since the last sweep
}

func (l *lane) address() string {
	return l.source.Address.Kind.String() + "://" + l.source.Address.Name
}

// proceed attaches a link, if it is time to.
func (l *lane) proceed() {
	if !l.pending || l.current != nil || l.resting || l.leaving {
		return
	}
	l.attaches++
	link, err := l.session.Attach(amqp.Attach{
		Name: fmt.Sprint("lane-", l.attaches), Role: amqp.Sender, SenderSettleMode: amqp.SendUnsettled,
		Source: &amqp.Source{}, Target: &amqp.Target{Address: l.address()}, DesiredCapabilities: []amqp.Symbol{routeLink},
	})
	if err != nil {
		l.stall(err.Error())
		l.retry(false)
		return
	}
	k := &consumer{connection: l.connection, link: link, window: consumerWindow}
	k.outlet = &outlet{lane: l, consumer: k, cautious: l.rest > 0}
	link.Context, l.current = k, k.outlet
}

func (l *lane) stall(cause string) {
	l.stalled = true
	l.call(func(e *engine.Engine) { e.Stall(l.source, cause) })
	l.warn("a target takes nothing for a destination for now", cause)
}

func (l *lane) warn(text, cause string) {
	if cause != l.logged {
		l.logged = cause
		l.options.Logger.Warn(text, "target", l.peerName, "destination", l.address(), "cause", cause)
	}
}

func (l *lane) retry(progressed bool) {
	if progressed {
		l.rest = 0
	}
	l.rest, l.resting = min(max(2*l.rest, shortestRest), longestRest), true
	l.postAfter(l.rest, func() {
		l.resting = false
		l.proceed()
	})
}

// outlet is what a consumer has more of when it is the sending end of a lane.
type outlet struct {
	lane     *lane
	consumer *consumer
	// A cautious link starts with one message on its way, and each that is settled adds two.
	cautious bool
	settled  uint64
	// failed says that the link ends for a refusal or a fault, not for being idle.
	failed bool
	// refusal is why the target refused the link for good. The consumer then only sets messages aside.
	refusal string

	resume resumePoint // only the writer uses it, once the link is answered
}

func (o *outlet) answered(answer *amqp.Attach) {
	k := o.consumer
	if answer.Refused() {
		return // the detach behind it has the reason
	}
	if limit, _ := answer.Properties[maxSizeProperty].(int64); limit > 0 {
		k.maxMessageSize = uint64(limit)
	}
	digest, _ := answer.Properties[resumeProperty].([]byte)
	copy(o.resume.digest[:], digest)
	o.resume.offset, _ = answer.Properties[offsetProperty].(int64)
	k.answered = true
	o.open()
	k.grant()
}

func (o *outlet) open() {
	l, k := o.lane, o.consumer
	l.pending = false
	l.call(func(e *engine.Engine) {
		var gone *broker.Error
		if k.at, gone = e.OpenLane(l.client, l.source, k); gone != nil {
			l.post(func() { o.handle(&engine.Event{Kind: engine.Evicted}) })
		}
	})
}

// ceiling bounds the messages that the link is granted over its whole life.
func (o *outlet) ceiling() uint64 {
	if o == nil || !o.cautious {
		return math.MaxUint64
	}
	return 1 + 2*o.settled + o.consumer.givenBack
}

// handle takes an event before the consumer does, and reports whether it has dealt with it.
func (o *outlet) handle(event *engine.Event) bool {
	o.lane.used = true
	switch {
	case o.refusal == "" && event.Kind == engine.Evicted:
		o.halt("")
	case o.refusal == "":
		return false
	case event.Kind == engine.Delivered:
		event.Body.Release()
		o.refuse(event.Delivery.Position, o.refusal)
	default:
		o.close()
	}
	return true
}

func (o *outlet) disposition(update *amqp.Update) {
	l, k, state := o.lane, o.consumer, &update.State
	if !update.Settled && !state.Outcome.Terminal() {
		return
	} else if !update.Settled {
		k.link.Settle(update.ID, amqp.State{Outcome: state.Outcome})
	}
	switch {
	case state.Outcome == amqp.Accepted:
		l.enqueue(command{kind: settleCommand, consumer: k, number: update.Token, outcome: queue.Accept})
	case !mayPass(state.Error):
		o.refuse(update.Token, reasonOf(state.Error))
	default:
		o.halt(reasonOf(state.Error))
		return
	}
	if o.settled++; l.stalled && !o.failed {
		l.stalled = false
		l.call(func(e *engine.Engine) { e.Stall(l.source, "") })
	}
	if o.cautious {
		o.cautious = o.settled < laneCredit
		k.grant()
	}
}

func (o *outlet) refuse(position uint64, cause string) {
	k := o.consumer
	o.lane.warn("a target refused a message for good", cause)
	o.lane.call(func(e *engine.Engine) { e.Refuse(k.at, position, cause) })
}

// refuseOversized saves sending a message that the target has said that it will not take.
func (o *outlet) refuseOversized(p *parcel) {
	k := o.consumer
	o.refuse(p.Position, fmt.Sprintf("the message is larger than the limit of %d bytes (limits.max_message_size)", k.maxMessageSize))
	k.givenBack++
	k.grant()
	p.Release(0)
}

// halt stops sending and detaches, for a cause that may pass or for none. The consumer stays until the
// target answers, which it does behind the outcomes of all that it has had.
func (o *outlet) halt(cause string) {
	k := o.consumer
	if cause != "" && !o.failed {
		o.failed = true
		o.lane.stall(cause)
	}
	if !k.stopped {
		k.stopped, k.connection.wakeWriter = true, true
		k.allow(0)
	}
	k.link.Detach(true, nil)
}

// refusalBatch is how many messages are set aside on the word of one refused attach.
const refusalBatch = 1024

// detached answers the peer's detach.
func (o *outlet) detached(cause *amqp.Error) {
	k := o.consumer
	k.link.Detach(false, nil)
	if !k.answered && forbidsLane(cause) {
		o.refusal, k.stopped = reasonOf(cause), true
		o.open()
		o.lane.enqueue(command{kind: flowCommand, consumer: k, grant: queue.Grant{Messages: refusalBatch, Window: math.MaxInt64, Drain: true}})
		return
	}
	if !k.stopped || cause != nil {
		o.halt(reasonOf(cause))
	}
	o.close()
}

// forbidsLane reports whether a refused attach is about the destination, and so would be refused again.
func forbidsLane(cause *amqp.Error) bool {
	if cause == nil {
		return false
	}
	switch cause.Condition {
	case amqp.ConditionUnauthorizedAccess, amqp.ConditionInvalidField, amqp.ConditionNotAllowed, amqp.ConditionNotFound:
		return true
	default:
		return false
	}
}

// close gives the unconfirmed messages back, in order. The engine then offers the lane again.
func (o *outlet) close() {
	l, k := o.lane, o.consumer
	if l.current != o {
		return
	}
	l.current = nil
	l.call(func(e *engine.Engine) {
		if k.at != nil {
			_ = e.CloseConsumer(k.at, false)
		}
	})
	if o.failed {
		l.retry(o.settled > 0)
	} else {
		l.rest = 0
		l.proceed()
	}
}

// wrap appends a parcel's envelope, and returns how much of its body the target already has.
func (o *outlet) wrap(heads []byte, p *parcel) (_ []byte, offset int64) {
	if p.body.BlobSize() >= o.resume.offset && o.resume.isFor(p.route) {
		offset, o.resume.offset = o.resume.offset, 0
	}
	return envelope{p.route, offset}.append(heads), offset
}

func (o *outlet) format() uint32 {
	if o == nil {
		return 0
	}
	return routeFormat
}
