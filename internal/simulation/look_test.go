package simulation

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"reflect"
	"slices"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/engine"
	"github.com/towline-mq/towline/internal/queue"
)

// missing is a name that nothing ever creates.
const missing = "missing"

// imprint is all that a read-only action must leave as it is.
type imprint struct {
	// Records counts those appended, stored or not.
	Records uint64
	// Checkpoint lacks the id counter, from which a link draws its id.
	Checkpoint []byte
	// Destinations has what a checkpoint leaves out: those that are not durable, and the messages' states.
	Destinations map[string]engine.Status
}

// responsive reports whether a node serves, and acts on a command at once.
func (n *node) responsive() bool {
	return n.alive() && n.serving && !n.paused && (!n.member || (n == n.latest && n.replica.Leased(n.time())))
}

// ready does all that is due at a node, and reports whether it is then responsive.
func (n *node) ready() bool {
	if !n.responsive() {
		return false
	}
	n.step()
	n.hear()
	n.step()
	// A step may leave committed entries, which the next one would apply.
	hasApplied := n.responsive() && (!n.member || !n.replica.NeedsStore())
	return hasApplied && len(n.posted) == 0
}

func (n *node) queueNames() []string {
	return slices.Sorted(slices.Values(n.engine.AllQueueNames()))
}

func (n *node) checkpoint() (blocks []byte) {
	const blockCounter = 1
	var written bytes.Buffer
	n.must(n.engine.Snapshot()(&written))
	for rest := written.Bytes(); len(rest) > 0; {
		length, size := binary.Uvarint(rest)
		block := rest[size : size+int(length)]
		rest = rest[size+int(length):]
		if block[0] == blockCounter {
			_, size = binary.Uvarint(block[1:])
			block = block[1+size:]
		}
		blocks = append(blocks, block...)
	}
	return blocks
}

func (n *node) imprint() imprint {
	taken := imprint{Records: n.store.Appended(), Checkpoint: n.checkpoint(), Destinations: map[string]engine.Status{}}
	for _, name := range n.queueNames() {
		taken.Destinations[name], _ = n.engine.Status(broker.Queue, name)
	}
	for _, name := range n.engine.Names(broker.Topic) {
		taken.Destinations["topic://"+name], _ = n.engine.Status(broker.Topic, name)
	}
	for name, status := range taken.Destinations {
		// Any step may give back spare memory.
		status.Memory = 0
		taken.Destinations[name] = status
	}
	return taken
}

// judgeUnchanged follows a read-only action at a node that was ready.
func (n *node) judgeUnchanged(before imprint, action string) {
	n.step()
	n.count("read-only action")
	after := n.imprint()
	switch {
	case after.Records != before.Records:
		n.violate("%s made %s append %d records", action, n.name, after.Records-before.Records)
	case !bytes.Equal(after.Checkpoint, before.Checkpoint):
		n.violate("%s changed the logged state of %s", action, n.name)
	case !reflect.DeepEqual(after.Destinations, before.Destinations):
		n.violate("%s changed the destinations of %s from %+v to %+v", action, n.name, before.Destinations, after.Destinations)
	}
}

// readOnly runs an action that must change nothing, at a node that is ready.
func (n *node) readOnly(name string, action func()) {
	n.trace("%s: %s", n.name, name)
	before := n.imprint()
	action()
	n.judgeUnchanged(before, name)
}

// look asks an operator's questions about one name, which may be that of nothing.
func (n *node) look() {
	name := pick(n.random, append(n.queueNames(), n.queue, n.target.Name, missing, missing+"::group")...)
	e := n.engine
	n.readOnly("a look at "+name, func() {
		for _, kind := range []broker.Kind{broker.Queue, broker.Topic} {
			_, _ = e.Status(kind, name)
			_, _ = e.Contents(kind, name)
			_ = e.CheckConsumer(new(engine.Client), engine.ConsumerOptions{Address: broker.Address{Kind: kind, Name: name}})
		}
		for _, position := range append(positionsOf(n, name), 0) {
			_, _ = e.Why(name, position)
		}
		lookAtGroups(e, name, false)
		lookAtGroups(e, name, true)
		_, _ = e.AppendConsumers(nil, new(engine.ConsumerListing))
		_, _ = e.AppendListed(nil, &engine.Listing{Kind: broker.AnyKind})
		_, _, _, _ = e.Totals(), e.Traffic(), e.Routes(), e.Network()
		n.surveyWaiting(name)
	})
	n.judgeIdentity()
}

func lookAtGroups(e *engine.Engine, name string, ordering bool) {
	all, missing := e.GroupNames(name, ordering)
	if missing != nil {
		return
	}
	for names := range all {
		_, _ = e.Groups(name, ordering, names)
	}
}

// attachInVain tries an attach that must be refused, most of them after a step that could have created something.
func (n *node) attachInVain() {
	absentTopic := broker.Address{Kind: broker.Topic, Name: missing}
	absentGroup := broker.Address{Kind: broker.Topic, Name: missing, Group: "group"}
	type attempt struct {
		engine.ConsumerOptions
		mayCreate, sends bool
	}
	attempts := []attempt{
		{ConsumerOptions: engine.ConsumerOptions{Address: broker.Address{Name: missing}}},
		{ConsumerOptions: engine.ConsumerOptions{Address: absentGroup}},
		{ConsumerOptions: engine.ConsumerOptions{Address: absentTopic}, sends: true},
		{ConsumerOptions: engine.ConsumerOptions{Address: absentGroup}, sends: true},
		{ConsumerOptions: engine.ConsumerOptions{Address: absentGroup, NoLocal: true}, mayCreate: true},
		{ConsumerOptions: engine.ConsumerOptions{Address: absentTopic, Subscription: engine.SubscriptionOptions{Durable: true}}, mayCreate: true},
		{ConsumerOptions: engine.ConsumerOptions{Address: broker.Address{Name: "$temp.gone"}}, mayCreate: true},
	}
	switch {
	case n == n.edge && !n.rules.AutoCreateIsSet:
		attempts = append(attempts, attempt{ConsumerOptions: engine.ConsumerOptions{Address: broker.Address{Kind: broker.Queue, Name: n.target.Name}}, mayCreate: true})
	case n != n.edge && n.source.Group != "" && !n.rules.ReplaceFilter:
		attempts = append(attempts, attempt{ConsumerOptions: engine.ConsumerOptions{Address: n.source, Selector: n.selector("red")}, mayCreate: true})
	}
	chosen := pick(n.random, attempts...)
	n.count("refused attach")
	n.readOnly(fmt.Sprintf("a refused attach to %v", chosen.Address), func() {
		connection, err := n.engine.Connect(engine.ClientOptions{
			ID: "stranger", Sink: new(mailbox), MayCreate: func(broker.Kind, string) bool { return chosen.mayCreate },
		})
		n.allow(err)
		if chosen.sends {
			_, err = n.engine.OpenProducer(connection, nil, chosen.Address)
		} else {
			_, err = n.engine.OpenConsumer(connection, chosen.ConsumerOptions)
		}
		if err == nil {
			n.violate("%s let an attach to %v succeed", n.name, chosen.Address)
		}
		n.engine.Disconnect(connection, engine.Orderly)
	})
}

// listed is a message as an operator is shown it.
type listed struct {
	queue.Message
	state string
	known *message
}

// list returns a queue's messages, and false if damage has ended the node.
func (n *node) list(name string) (all []listed, whole bool) {
	page, _ := n.engine.Inspect(name, 0, 1<<20)
	for index := range page {
		known, _, err := n.identify(&page[index].Body)
		page[index].Body.Release()
		n.fail(err)
		all = append(all, listed{page[index].Message, page[index].State, known})
	}
	return all, n.alive()
}
