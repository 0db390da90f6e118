package stompfront

import (
	"strings"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/stomp"
)

// temporaries has a connection's temporary destinations, each made when a frame first uses its alias.
type temporaries struct {
	// names has the real names, by alias.
	names   map[destination]string
	aliases aliases
}

// resolve returns the real address of a destination, unless it is an alias that is not yet known.
func (t *temporaries) resolve(named destination) (address broker.Address, known bool) {
	if !named.isAlias {
		return named.Address, true
	}
	name, known := t.names[named]
	return broker.Address{Kind: named.Kind, Name: name}, known
}

func (t *temporaries) add(alias destination, name string) {
	if t.names == nil {
		t.names = map[destination]string{}
		t.aliases = aliases{}
	}
	alias.Name = strings.Clone(alias.Name)
	t.names[alias] = name
	t.aliases[name] = alias
}

// createTemporary makes the destination for an alias in a frame, and then tries the frame again.
func (c *conn) createTemporary(alias destination, frame *stomp.Frame, again func(*stomp.Frame) *broker.Error) {
	if refusal := c.client.Reserve(aliasSize + len(alias.Name)); refusal != nil {
		c.failFrame(frame, refusal)
		return
	}
	resume := c.hold()
	c.client.CreateTemporary(alias.Kind, "", func(name string, refusal *broker.Error) {
		resume()
		if c.client.Leaving() {
			return
		}
		if refusal == nil {
			c.temporaries.add(alias, name)
			refusal = again(frame)
		}
		if refusal != nil {
			c.failFrame(frame, refusal)
		}
	})
}
