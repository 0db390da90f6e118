package cluster

import (
	"context"
	"crypto/x509"
	"errors"
	"net/url"
	"strings"
	"time"

	"github.com/towline-mq/towline/internal/replica"
	"github.com/towline-mq/towline/internal/transport"
)

// A client waits for a leader for so many election timeouts. A member that has
// long had none turns it away at once, so that it tries another.
const (
	waitTimeouts    = 3
	despairTimeouts = 10
)

// view says where this member's clients are served, until its life ends.
type view struct {
	// leader has no name while none takes clients.
	leader replica.Seat
	// service is set if that is this member.
	service Service
	since   time.Time
	life    context.Context
	end     context.CancelFunc
}

func (m *Member) show(leader replica.Seat, service Service) {
	next := &view{leader: leader, service: service, since: time.Now()}
	next.life, next.end = context.WithCancel(context.Background())
	if last := m.view.Swap(next); last != nil {
		last.end()
	}
}

// client is a transport.Origin on its way to the leader, which takes the member's word for it.
type client struct {
	Address     string `json:"address"`
	Scheme      string `json:"scheme"`
	Reached     string `json:"reached,omitempty"`
	Certificate []byte `json:"certificate,omitempty"`
}

func (m *Member) clientOf(origin transport.Origin) *client {
	relayed := &client{Address: origin.Address, Scheme: origin.Scheme, Reached: m.options.Advertised.For(origin)}
	if origin.Certificate != nil {
		relayed.Certificate = origin.Certificate.Raw
	}
	return relayed
}

func (c *client) origin(via string) (origin transport.Origin, err error) {
	if c == nil {
		return origin, errors.New("the greeting names no client")
	}
	if origin = (transport.Origin{Address: c.Address, Scheme: c.Scheme, Reached: c.Reached, Via: via}); c.Certificate != nil {
		origin.Certificate, err = x509.ParseCertificate(c.Certificate)
	}
	return origin, err
}

// reach waits a little for a leader. It returns a wire if that is another member, and nil if none came.
func (m *Member) reach(ctx context.Context, purpose string, origin transport.Origin) (*view, *wire) {
	timeout := m.options.ElectionTimeout
	for giveUp := time.Now().Add(waitTimeouts * timeout); ctx.Err() == nil; {
		now, wait := m.view.Load(), retryInterval
		switch {
		case now.service != nil:
			return now, nil
		case time.Now().After(giveUp) || (now.leader.Name == "" && time.Since(now.since) > despairTimeouts*timeout):
			return nil, nil
		case now.leader.Name == "":
			wait = time.Until(giveUp)
		default:
			if w, _, err := m.dial(now.life, now.leader, purpose, m.clientOf(origin)); err == nil {
				return now, w
			}
		}
		select {
		case <-now.life.Done():
		case <-ctx.Done():
		case <-time.After(wait):
		}
	}
	return nil, nil
}

// takeRelayed is the leader's side of reach.
func (m *Member) takeRelayed(w *wire, from *peer, theirs *greeting, welcome func() bool) error {
	origin, err := theirs.Client.origin(theirs.Name)
	now, contact := m.view.Load(), from.reachable()
	switch {
	case err != nil:
		return err
	case now.service == nil || contact == nil:
		return errors.New("it takes no clients now")
	case !welcome():
		w.drop()
	case theirs.Purpose == forRequest:
		m.requests.Give(relayedRequest{w, origin})
	default:
		// The clients of a member that is gone must not hold their messages until the idle timeout.
		release := context.AfterFunc(contact, w.drop)
		now.service.Admit(transport.Relayed(w.Conn, origin, func() { release() }))
	}
	return nil
}

// Alternatives returns the URLs at which the other members take a client, in the way that it came.
func (m *Member) Alternatives(origin transport.Origin) (others []*url.URL) {
	key := origin.Scheme
	if strings.HasPrefix(key, "ws") {
		key = strings.Replace(key, "ws", "http", 1)
	}
	roster := m.identity().Roster
	for _, name := range roster.Names() {
		seat, _ := roster.Named(name)
		if endpoint := seat.Endpoints[key]; endpoint != "" && name != origin.Via && (origin.Via != "" || name != m.name) {
			others = append(others, &url.URL{Scheme: origin.Scheme, Host: endpoint})
		}
	}
	return others
}
