package engine

import "github.com/towline-mq/towline/internal/broker"

// A browser takes, creates and changes nothing. Where a consumer would make a
// queue or a subscription, a browser is shown an empty one that is not there.

// Browses reports whether a consumer that asks for copies only looks. A topic
// gives every subscriber copies, so there the wish alone makes no browser: JMS
// states it for durable subscriptions, and other clients for any.
func (e *Engine) Browses(options *ConsumerOptions) bool {
	switch wish := options.Subscription; {
	case !options.Browse:
		return false
	case e.SourceKind(options.Address) == broker.Queue:
		return true
	case wish.Durable || wish.Shared:
		return false
	default:
		return options.Address.Group != "" || options.Presettled
	}
}

func (e *Engine) openBrowser(client *Client, options *ConsumerOptions) (*Consumer, *broker.Error) {
	address := options.Address
	plan, err := e.findSource(client, address)
	if err != nil {
		return nil, err
	}
	var source *destination
	switch {
	case plan.kind == broker.Queue && plan.found != nil:
		source = plan.found
	case plan.kind == broker.Queue:
		source = e.vacancy(address.Name)
	case address.Group == "":
		// A topic holds no messages, and no queue ever has this name.
		source = e.vacancy(address.GroupName())
	default:
		if source = e.queues[address.GroupName()]; source == nil {
			source = e.vacancy(address.GroupName())
		}
	}
	return e.attach(client, source, options), nil
}

// vacancies has the empty queues that browsers are shown, by name. A queue or
// group that is made meanwhile takes the place of its vacancy, browsers and all.
type vacancies map[string]*destination

func (e *Engine) vacancy(name string) *destination {
	found := e.vacancies[name]
	if found == nil {
		found = e.newDestination(broker.Queue)
		found.definition = definition{kind: broker.Queue, name: name}
		e.vacancies[name] = found
	}
	return found
}

// fill returns the vacancy that a new destination takes over, or nil.
func (v vacancies) fill(defined *definition) *destination {
	if defined.kind == broker.Topic {
		return nil
	}
	found := v[defined.name]
	delete(v, defined.name)
	return found
}

// release forgets a vacancy that has no browser left.
func (v vacancies) release(source *destination) {
	if v[source.name] == source && len(source.queue.Consumers()) == 0 {
		delete(v, source.name)
	}
}
