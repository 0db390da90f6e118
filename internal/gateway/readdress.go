package gateway

import (
	"strings"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/message"
	"github.com/towline-mq/towline/internal/policy"
)

// A consumer that is not told each delivery's source has only the message's "to" to go by. For a message that was
// sent to a composite or a virtual topic, that becomes the queue or topic which it entered, as in ActiveMQ. An
// application that sent it there again would otherwise reach all the other consumers too.

// mayReadVirtualQueue reports whether some of an address's messages may come from a virtual topic's queue.
func mayReadVirtualQueue(address broker.Address) bool {
	return address.Composite || policy.IsPattern(address.Name) || broker.VirtualTopicOf(address.Name) != ""
}

// isFromVirtualQueue is false for a consumer that is told its sources.
func (d *Delivery) isFromVirtualQueue() bool {
	if !d.to.virtual {
		return false
	}
	d.nameSource()
	return d.Source.Kind == broker.Queue && broker.VirtualTopicOf(d.Source.Name) != ""
}

// readdress notes the address that the message in the view is to have, if that is not its own.
func (d *Delivery) readdress(view *message.View, changes *message.Changes) {
	letter := &changes.DeadLetter
	virtual := d.isFromVirtualQueue() || broker.VirtualTopicOf(letter.Queue) != ""
	if !view.SentToComposite() && (!virtual || !view.NamesUnder(broker.VirtualTopicPrefix)) {
		return
	}
	if letter.Reason != "" {
		d.Source = originOf(letter)
	} else if d.nameSource() {
		d.nameTopic(view)
	}
	// A sender would mean something else by such a name.
	if readsTopics(&d.Source) || strings.ContainsAny(d.Source.Name, ",?") {
		return
	}
	changes.To = d.Source.Name
	changes.ToKind = message.Queue
	if d.Source.Kind == broker.Topic {
		changes.ToKind = message.Topic
	}
}

// originOf tells a topic's letter by the name of its subscription. A route's and a timetable's names end in their address.
func originOf(letter *message.DeadLetter) broker.Address {
	if letter.Queue == letter.Address || strings.HasSuffix(letter.Queue, broker.GroupSeparator+broker.Queue.Prefixed(letter.Address)) {
		return broker.Address{Kind: broker.Queue, Name: letter.Address}
	}
	return broker.Address{Kind: broker.Topic, Name: letter.Address}
}
