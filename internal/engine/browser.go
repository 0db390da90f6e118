package engine

import (
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/record"
)

// A browser takes, creates and changes nothing. Where a consumer would make a
// queue or a subscription, a browser is shown an empty placeholder.

// Browses reports whether a consumer that asks for copies only looks. A topic
// gives every subscriber copies, so there the wish alone makes no browser: JMS
// states it for durable subscriptions, and other clients for any.
func (e *Engine) Browses(options *ConsumerOptions) bool {
	switch {
	case !options.Browse:
		return false
	case e.sources.kindAt(options.Address) == broker.Queue:
		return true
	case options.Subscription.Durable || options.Subscription.Shared:
		return false
	default:
		return options.Address.Group != "" || options.Presettled
	}
}

// forBrowser returns the backlog that a browser is shown.
func (s *sources) forBrowser(client *Client, options *ConsumerOptions) (*backlog, *broker.Error) {
	address := options.Address
	plan, err := s.find(client, address)
	if err != nil {
		return nil, err
	}
	// A topic itself holds no messages, and no backlog ever has the name of its empty group.
	name := address.GroupName()
	var shown *backlog
	switch {
	case plan.kind == broker.Queue && plan.found != nil:
		shown = plan.found.asBacklog()
	case plan.kind == broker.Queue:
		name = address.Name
	case address.Group != "":
		shown = s.catalog.backlogs[name]
	}
	if err := s.roomForSelector(shown, options); err != nil {
		return nil, err
	}
	if shown == nil {
		shown = s.placeholder(name)
	}
	return shown, nil
}

func (s *sources) placeholder(name string) *backlog {
	found := s.catalog.placeholders[name]
	if found == nil {
		found = s.registrar.newBacklog()
		found.Definition = record.Definition{Kind: broker.Queue, Name: name}
		s.catalog.placeholders[name] = found
	}
	return found
}

// placeholders has the empty backlogs that browsers are shown, by name. They have
// no id and no role. A queue or group that is made meanwhile takes over its
// placeholder, browsers and all.
type placeholders map[string]*backlog

// take removes and returns the placeholder with a name, or nil.
func (p placeholders) take(name string) *backlog {
	found := p[name]
	delete(p, name)
	return found
}

// release forgets a backlog if it is a placeholder and has no browser left.
func (p placeholders) release(source *backlog) {
	if p[source.Name] == source && len(source.queue.Consumers()) == 0 {
		delete(p, source.Name)
	}
}
