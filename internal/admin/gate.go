package admin

import (
	"context"
	"sync"
)

// load is a sort of request that takes much memory. Each has a gate of its own, so that
// the status never waits behind a search, nor a command behind either.
type load uint8

const (
	light load = iota
	// listing reads no message.
	listing
	// browsing reads messages, and may search a whole queue.
	browsing
	// surveying picks the messages of a command, and holds a plan of them.
	surveying
	scraping
)

// gates bound the memory of the requests in progress, until their answers are written.
// Others wait, and hold only their connections.
type gates map[load]*gate

func newGates() gates {
	return gates{listing: newGate(6, 3), browsing: newGate(6, 3), surveying: newGate(6, 3), scraping: newGate(3, 2)}
}

// gate lets a few requests in at a time. One user may fill only a part of it, so that a user
// who does not read its answers holds up nobody else.
type gate struct {
	places    semaphore
	userWidth int

	mutex sync.Mutex
	// users has those with a request that is in or waiting.
	users map[string]*gateUser
}

type gateUser struct {
	places   semaphore
	requests int
}

type semaphore chan struct{}

func (s semaphore) acquire(ctx context.Context) error {
	select {
	case s <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s semaphore) release() { <-s }

func newGate(width, userWidth int) *gate {
	return &gate{places: make(semaphore, width), userWidth: userWidth, users: map[string]*gateUser{}}
}

// enter waits for a request's turn, unless the context ends first.
func (g *gate) enter(ctx context.Context, name string) (leave func(), err error) {
	user := g.count(name, 1)
	if err := user.places.acquire(ctx); err != nil {
		g.count(name, -1)
		return nil, err
	}
	leaveOwn := func() {
		user.places.release()
		g.count(name, -1)
	}
	if err := g.places.acquire(ctx); err != nil {
		leaveOwn()
		return nil, err
	}
	return func() {
		g.places.release()
		leaveOwn()
	}, nil
}

func (g *gate) count(name string, change int) *gateUser {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	user := g.users[name]
	if user == nil {
		user = &gateUser{places: make(semaphore, g.userWidth)}
		g.users[name] = user
	}
	user.requests += change
	if user.requests == 0 {
		delete(g.users, name)
	}
	return user
}

// enterGate waits for the call's turn among those of a load, and keeps its place until leaveGate.
func (c *call) enterGate(sort load) (err error) {
	if sort != light {
		c.leave, err = c.server.gates[sort].enter(c.request.Context(), c.user.Name())
	}
	return err
}

func (c *call) leaveGate() {
	if c.leave != nil {
		c.leave()
	}
}
