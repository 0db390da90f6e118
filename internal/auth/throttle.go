package auth

import (
	"context"
	"errors"
	"net/netip"
	"sync"
	"time"
)

const (
	// failureDelay is how long a wrong password waits for its answer, and holds up the next attempt.
	failureDelay = 500 * time.Millisecond
	// maxWait bounds an attempt's wait for its turn.
	maxWait = 5 * time.Second
)

// attempt runs check when no other attempt on that name from that network is running. A failure keeps the
// turn for failureDelay, so a guesser gains nothing by hanging up early or by guessing in parallel, while
// no other user and no other network is locked out.
func (a *Authority) attempt(ctx context.Context, peer Peer, mechanism, name string, check func(context.Context) error) error {
	waiting, cancel := context.WithTimeout(ctx, maxWait)
	defer cancel()
	release, err := a.turns.take(waiting, turnKey{networkOf(peer.Address), name})
	if err == nil {
		if err = check(waiting); !errors.Is(err, errCredentials) {
			release()
		}
	}
	if err != nil && ctx.Err() == nil {
		a.logFailure(peer, mechanism, name, err)
	}
	if errors.Is(err, errCredentials) {
		over := make(chan struct{})
		time.AfterFunc(failureDelay, func() {
			release()
			close(over)
		})
		select {
		case <-over:
		case <-ctx.Done():
		}
	}
	return err
}

// networkOf returns an IPv4 address, or the 64 bits of an IPv6 one that its owner cannot choose.
func networkOf(address string) netip.Prefix {
	parsed, _ := netip.ParseAddrPort(address)
	host := parsed.Addr().Unmap()
	network, _ := host.Prefix(min(host.BitLen(), 64))
	return network
}

type turnKey struct {
	network netip.Prefix
	name    string
}

// turns is a lock for each key. It has entries only for those that are held or awaited.
type turns struct {
	mutex sync.Mutex
	byKey map[turnKey]*turn
}

type turn struct {
	held    chan struct{}
	parties int
}

func (t *turns) take(ctx context.Context, key turnKey) (release func(), err error) {
	wanted := t.count(key, 1)
	select {
	case wanted.held <- struct{}{}:
		return func() {
			<-wanted.held
			t.count(key, -1)
		}, nil
	case <-ctx.Done():
		t.count(key, -1)
		return nil, errBusy
	}
}

func (t *turns) count(key turnKey, change int) *turn {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if t.byKey == nil {
		t.byKey = map[turnKey]*turn{}
	}
	found := t.byKey[key]
	if found == nil {
		found = &turn{held: make(chan struct{}, 1)}
		t.byKey[key] = found
	}
	found.parties += change
	if found.parties == 0 {
		delete(t.byKey, key)
	}
	return found
}
