package record

import (
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/policy"
)

// Definition is what is logged of a destination: id, kind, name, topic, selector,
// shared, no-local id, paused, carries, target, and its traits if it has any.
type Definition struct {
	ID     uint64
	Kind   broker.Kind
	Name   string
	Paused bool
	// Topic is a subscription's topic or pattern. For a queue of messages that are
	// bound for other brokers it names their destination, whose kind is Carries.
	Topic   string
	Carries broker.Kind
	// Target is the name of a lane's route.
	Target string

	// Selector, Shared and NoLocalID are a subscription's. With no-local, the
	// messages of the client with that id stay out.
	Selector  string
	Shared    bool
	NoLocalID string

	Traits Traits
}

// Traits says who gave a destination its name and its filter: standing, by
// operator, requested, request known, and optionally a queue's last-value key and exclusivity, and
// after those a log's partitions and whether it is read by offset, or else 0 and that a subscription is unfilled.
type Traits struct {
	Standing Standing
	// ByOperator says that an operator set the subscription's filter. Requested
	// is then the selector that its JMS application last gave.
	ByOperator bool
	Requested  string
	// RequestKnown is false for a subscription that was stored without traits,
	// until its application has been back.
	RequestKnown bool
	// Options is what addresses have asked of a queue. It needs format 2.
	Options broker.QueueOptions
	// Partitions and ReadByOffset are a log's. The second says that clients may know its offsets.
	Partitions   int
	ReadByOffset bool
	// Unfilled says that a subscription starts from the earliest retained message, and has yet to get those. A Rewind clears it.
	Unfilled bool
}

// Standing says how firmly a queue holds its name. A lower value is firmer.
type Standing uint8

// The standings.
const (
	// Claimed was declared, or has been consumed from.
	Claimed Standing = iota
	// Unclaimed has only been sent to. It gives way to another broker's claimed queue.
	Unclaimed
	// Guessed has only been sent to, by senders that named no kind. It also gives way to a topic with subscribers.
	Guessed
)

func (e encoder) definition(d *Definition) encoder {
	e = e.number(d.ID).number(uint64(d.Kind)).text(d.Name)
	e = e.text(d.Topic).text(d.Selector).flag(d.Shared).text(d.NoLocalID)
	e = e.flag(d.Paused).number(uint64(d.Carries)).text(d.Target)
	if d.Traits != (Traits{}) {
		e = e.traits(d.Traits)
	}
	return e
}

func (d *decoder) definition() Definition {
	read := Definition{
		ID: d.number(), Kind: broker.Kind(d.number()), Name: d.text(),
		Topic: d.text(), Selector: d.text(), Shared: d.flag(), NoLocalID: d.text(),
		Paused: d.flag(), Carries: broker.Kind(d.number()), Target: d.text(),
	}
	if d.more() {
		read.Traits = d.traits()
	}
	return read
}

func (e encoder) traits(t Traits) encoder {
	e = e.number(uint64(t.Standing)).flag(t.ByOperator).text(t.Requested).flag(t.RequestKnown)
	if t.Options != (broker.QueueOptions{}) || t.Partitions > 0 || t.Unfilled {
		e = e.text(t.Options.LastValueKey).flag(t.Options.Exclusive)
	}
	if t.Partitions > 0 {
		e = e.number(uint64(t.Partitions)).flag(t.ReadByOffset)
	} else if t.Unfilled {
		e = e.number(0).flag(true)
	}
	return e
}

func (d *decoder) traits() Traits {
	read := Traits{Standing: Standing(d.number()), ByOperator: d.flag(), Requested: d.text(), RequestKnown: d.flag()}
	if d.more() {
		read.Options = broker.QueueOptions{LastValueKey: d.text(), Exclusive: d.flag()}
	}
	if d.more() {
		read.Partitions = int(d.below(policy.MaxPartitions+1, "number of partitions"))
		read.ReadByOffset = read.Partitions > 0 && d.flag()
		read.Unfilled = read.Partitions == 0 && d.more() && d.flag()
	}
	return read
}

// Create makes a destination: definition.
type Create struct{ Definition }

func (r *Create) Append(buffer []byte) []byte {
	return begin(buffer, KindCreate).definition(&r.Definition)
}

// Decode reads a BlockDestination too.
func (r *Create) Decode(data []byte) error {
	d := fieldsOf(data)
	r.Definition = d.definition()
	return d.err
}

// Delete removes a destination with its messages: destination.
type Delete struct{ Destination uint64 }

func (r *Delete) Append(buffer []byte) []byte { return begin(buffer, KindDelete).number(r.Destination) }

func (r *Delete) Decode(data []byte) error {
	d := fieldsOf(data)
	r.Destination = d.number()
	return d.err
}

// Amend changes a subscription's filter or a queue's traits: subscription or 0,
// selector, and optionally destination and traits. The first release reads only
// the first two fields, so the 0 has it pass over a queue's record.
type Amend struct {
	Destination    uint64
	IsSubscription bool
	Selector       string
	// HasTraits is false in the first release's records, which are all for subscriptions.
	HasTraits bool
	Traits    Traits
}

func (r *Amend) Append(buffer []byte) []byte {
	e := begin(buffer, KindAmend).number(bit(r.IsSubscription, r.Destination)).text(r.Selector)
	if r.HasTraits {
		e = e.number(r.Destination).traits(r.Traits)
	}
	return e
}

func (r *Amend) Decode(data []byte) error {
	d := fieldsOf(data)
	*r = Amend{Destination: d.number(), Selector: d.text()}
	r.IsSubscription = r.Destination != 0
	if d.more() {
		r.HasTraits = true
		r.Destination = d.number()
		r.Traits = d.traits()
	}
	return d.err
}

// Pause stops or resumes a queue's deliveries: queue, paused.
type Pause struct {
	Queue  uint64
	Paused bool
}

func (r *Pause) Append(buffer []byte) []byte {
	return begin(buffer, KindPause).number(r.Queue).flag(r.Paused)
}

func (r *Pause) Decode(data []byte) error {
	d := fieldsOf(data)
	*r = Pause{Queue: d.number(), Paused: d.flag()}
	return d.err
}
