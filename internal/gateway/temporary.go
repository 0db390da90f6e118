package gateway

import (
	"github.com/towline-mq/towline/internal/auth"
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/core"
)

// Tag returns what stands for this broker, or its cluster, in the names of temporary destinations.
func (c *Client) Tag() broker.Tag { return c.gateway.tag }

// Labels returns those of the client's user, once it is connected.
func (c *Client) Labels() broker.Labels { return c.gateway.tag.LabelsOf(c.login.user.Name()) }

// CreateTemporary makes a queue or a topic that lasts as long as the client, and calls then with its name.
// Anyone may send to it, and only this client may consume from it. With a label, the name is the one
// that Labels gives it, and can be used at once.
func (c *Client) CreateTemporary(kind broker.Kind, label string, then func(name string, refusal *broker.Error)) {
	denial := c.check(auth.CreateTemporary)
	if denial != nil {
		c.commands.ask(nil, func(*core.Answer) { then("", denial) })
		return
	}
	c.commands.ask(core.CreateTemporary{Kind: kind, Label: label, User: c.login.user.Name()}, func(answer *core.Answer) { then(answer.Name, answer.Err) })
}

// DeleteTemporary deletes a temporary destination if it is this client's, and then calls then.
func (c *Client) DeleteTemporary(name string, then func()) {
	c.intake.afterUploads(func() { c.commands.ask(core.DeleteTemporary{Name: name}, func(*core.Answer) { then() }) })
}

// TemporaryChange says that a temporary destination has come or gone.
type TemporaryChange = core.TemporaryChange

// TemporaryWatch tells a client of the temporary destinations that exist, and then of each change. The names
// are secrets, so it leaves out those to which the client's user may not send.
type TemporaryWatch struct {
	client *Client
	all    *core.Temporaries
	// begun is the last change before the watch, and read the last that Next has passed.
	begun, read uint64
}

// WatchTemporaries has the front end's Output called after changes, for as long as the client lives.
func (c *Client) WatchTemporaries() *TemporaryWatch {
	all := c.options.Core.Temporaries()
	all.Watch(c.mailbox)
	return &TemporaryWatch{client: c, all: all, begun: all.Last()}
}

// Pending reports whether Next may have something.
func (w *TemporaryWatch) Pending() bool { return w.read < w.all.Last() }

// Next returns the next change that concerns the client.
func (w *TemporaryWatch) Next() (change TemporaryChange, found bool) {
	for w.Pending() {
		w.read, change, found = w.all.Next(w.read)
		isNews := change.Exists || w.read > w.begun
		if found && isNews && w.mayKnow(change.Name) {
			return change, true
		}
	}
	return TemporaryChange{}, false
}

func (w *TemporaryWatch) mayKnow(name string) bool { return w.client.login.user.May(auth.Send, name) }

// Find reports whether a temporary destination exists here, and whether Next has told of it.
func (w *TemporaryWatch) Find(name string) (exists, told bool) {
	number := w.all.CreatedAt(name)
	return number != 0, number != 0 && number <= w.read && w.mayKnow(name)
}
