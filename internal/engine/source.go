package engine

import (
	"strings"

	"github.com/towline-mq/towline/internal/filter"
	"github.com/towline-mq/towline/internal/policy"
)

// OpenConsumer attaches a consumer, with no credit. A Barrier after it says
// when the destination or subscription that it made is stored.
func (e *Engine) OpenConsumer(client *Client, options ConsumerOptions) (*Consumer, *Error) {
	source, err := e.sourceOf(client, &options)
	if err != nil {
		return nil, err
	}
	return e.attach(client, source, &options), nil
}

func (e *Engine) sourceOf(client *Client, options *ConsumerOptions) (*destination, *Error) {
	address := options.Address
	if address.Kind != Queue && policy.IsPattern(address.Name) && !strings.HasPrefix(address.Name, temporaryPrefix) {
		return e.subscribe(client, options, true)
	}
	found, err := e.resolve(client, address, false)
	switch {
	case err != nil:
		return nil, err
	case found.owner != nil && found.owner != client:
		return nil, refuse(NotAllowed, "only the connection that made the temporary %s may consume from it", found)
	case found.kind == Topic:
		return e.subscribe(client, options, found.durable)
	default:
		return found, nil
	}
}

// viewFor returns the selector by which a consumer chooses among the waiting
// messages, and whether it only looks at them.
func (d *destination) viewFor(options *ConsumerOptions) (selector *filter.Filter, browse bool) {
	if d.kind == Queue {
		return options.Selector, options.Browse
	}
	return nil, false
}

// joined counts a consumer at its source.
func (e *Engine) joined(consumer *Consumer) { consumer.source.consumers++ }

// left undoes joined.
func (e *Engine) left(consumer *Consumer) {
	source := consumer.source
	source.consumers--
	if source.lane != nil {
		source.lane.offered = false
	}
}
