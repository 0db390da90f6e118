package gateway

import (
	"sync"
	"time"

	"github.com/towline-mq/towline/internal/auth"
	"github.com/towline-mq/towline/internal/broker"
)

// requestSize is an open request with its places in two tables, and without its names.
const requestSize = 288

// RequestID names a request whose reply goes straight to the connection that sent it, and is never stored.
type RequestID struct{ Client, Correlation string }

// Requester is a client's side of its open requests.
type Requester struct {
	client *Client
	// name is the Client of its latest request.
	name string
	open map[RequestID]openRequest
}

type openRequest struct {
	topic    string
	deadline time.Time
}

func (id RequestID) size() int { return requestSize + len(id.Client) + len(id.Correlation) }

// requesters finds the client that waits for a reply. Its mutex is taken last of all.
type requesters struct {
	mutex     sync.Mutex
	byRequest map[RequestID]*Requester
	// named counts the requesters by their names.
	named map[string]int
}

// NewRequester returns one that must be closed before the client ends.
func (c *Client) NewRequester() *Requester {
	return &Requester{client: c, open: map[RequestID]openRequest{}}
}

// Expect lets one reply through, from a user who may consume the request's topic. A request stays with the first
// client that has made it, so none who has read it can take its reply by sending it again.
func (r *Requester) Expect(id RequestID, topic string, deadline time.Time) (opened bool, refusal *broker.Error) {
	if refusal := r.client.Reserve(id.size() + len(topic)); refusal != nil {
		return false, refusal
	}
	all := &r.client.gateway.requesters
	all.mutex.Lock()
	defer all.mutex.Unlock()
	if all.byRequest[id] != nil {
		r.client.Unreserve(id.size() + len(topic))
		return false, nil
	}
	if all.byRequest == nil {
		all.byRequest, all.named = map[RequestID]*Requester{}, map[string]int{}
	}
	all.byRequest[id] = r
	r.open[id] = openRequest{topic, deadline}
	all.rename(r, id.Client)
	return true, nil
}

// rename needs the mutex. The empty name is not counted.
func (all *requesters) rename(r *Requester, name string) {
	if name != "" {
		all.named[name]++
	}
	if r.name != "" {
		all.named[r.name]--
	}
	if all.named[r.name] == 0 {
		delete(all.named, r.name)
	}
	r.name = name
}

func (r *Requester) forget(id RequestID) {
	r.client.Unreserve(id.size() + len(r.open[id].topic))
	delete(r.open, id)
	all := &r.client.gateway.requesters
	all.mutex.Lock()
	defer all.mutex.Unlock()
	delete(all.byRequest, id)
}

// Expire forgets the requests whose time is over.
func (r *Requester) Expire(now time.Time) {
	for id, each := range r.open {
		if now.After(each.deadline) {
			r.forget(id)
		}
	}
	if len(r.open) == 0 {
		r.open = map[RequestID]openRequest{} // a burst may have grown it
	}
}

// Close forgets them all.
func (r *Requester) Close() {
	for id := range r.open {
		r.forget(id)
	}
	all := &r.client.gateway.requesters
	all.mutex.Lock()
	defer all.mutex.Unlock()
	all.rename(r, "")
}

// Reply has deliver called with the requester's front end, under that client's mutex, and lets go of its own
// meanwhile. A second reply, or a late one, is dropped and counts as a success while the requester is connected.
func (c *Client) Reply(id RequestID, deliver func(Conn) *broker.Error) (refusal *broker.Error) {
	all := &c.gateway.requesters
	all.mutex.Lock()
	to, connected := all.byRequest[id], all.named[id.Client] > 0
	all.mutex.Unlock()
	switch {
	case to != nil:
		replier := c.login.user
		c.unlocked(func() { to.client.Locked(func() { refusal = to.take(id, replier, deliver) }) })
		return refusal
	case connected:
		return nil
	default:
		return errRequesterGone(id)
	}
}

func errRequesterGone(id RequestID) *broker.Error {
	return broker.Refuse(broker.NotAllowed, "the client %.200q waits for no reply here: it has gone, or has sent its request to another broker", id.Client)
}

func (r *Requester) take(id RequestID, replier *auth.User, deliver func(Conn) *broker.Error) *broker.Error {
	request, isOpen := r.open[id]
	switch {
	case r.client.life.leaving:
		return errRequesterGone(id)
	case !isOpen:
		return nil
	case !replier.May(auth.Consume, request.topic):
		return broker.Refuse(broker.Unauthorized, "the user %q has no consume permission for the request's topic, and so cannot reply", replier.Name())
	}
	if refusal := deliver(r.client.conn); refusal != nil {
		return refusal
	}
	r.forget(id)
	r.client.mailbox.Ring()
	return nil
}
