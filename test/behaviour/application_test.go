package behaviour

import (
	. "github.com/towline-mq/towline/test/harness"
)

// application is a connection as scenarios use it: its methods fail the test, unless their name starts with try.
type application struct {
	scene      scene
	connection connection
}

func (s scene) connect() application {
	s.t.Helper()
	return s.connectAs(login{})
}

func (s scene) connectAs(as login) application {
	s.t.Helper()
	connected, err := s.tryConnect(as)
	Check(s.t, err)
	return connected
}

func (s scene) tryConnect(as login) (application, error) {
	opened, err := s.protocol.dial(s.t, s.Broker, as, s.needs)
	return application{s, opened}, err
}

// send and subscribe each open a connection of their own.
func (s scene) send(to destination, messages ...message) {
	s.t.Helper()
	s.connect().send(to, messages...)
}

func (s scene) subscribe(from destination, options ...subscribeOption) consumer {
	s.t.Helper()
	return s.connect().subscribe(from, options...)
}

func (a application) check(err error) {
	a.scene.t.Helper()
	Check(a.scene.t, err)
}

func (a application) send(to destination, messages ...message) {
	a.scene.t.Helper()
	a.check(a.trySend(to, messages...))
}

// trySend stops at the first refusal.
func (a application) trySend(to destination, messages ...message) error {
	for _, each := range messages {
		if err := a.connection.send(to, each); err != nil {
			return err
		}
	}
	return nil
}

func (a application) begin() {
	a.scene.t.Helper()
	a.check(a.connection.begin())
}

func (a application) commit() {
	a.scene.t.Helper()
	a.check(a.connection.commit())
}

func (a application) rollback() {
	a.scene.t.Helper()
	a.check(a.connection.rollback())
}

func (a application) close() {
	a.scene.t.Helper()
	a.check(a.connection.close())
}

func (a application) drop() { a.connection.drop() }

// trySendAndCommit returns the refusal from whichever of the two the protocol reports it.
func (a application) trySendAndCommit(to destination, messages ...message) error {
	if err := a.trySend(to, messages...); err != nil {
		return err
	}
	return a.connection.commit()
}

type subscribeOption func(*subscribeOptions)

func selecting(text string) subscribeOption { return func(o *subscribeOptions) { o.selector = text } }
func prefetch(count int) subscribeOption    { return func(o *subscribeOptions) { o.prefetch = count } }
func durable(name string) subscribeOption   { return func(o *subscribeOptions) { o.durable = name } }
func browsing(o *subscribeOptions)          { o.browse = true }

func (a application) subscribe(from destination, options ...subscribeOption) consumer {
	a.scene.t.Helper()
	subscribed, err := a.trySubscribe(from, options...)
	a.check(err)
	return subscribed
}

func (a application) trySubscribe(from destination, options ...subscribeOption) (consumer, error) {
	settings := subscribeOptions{prefetch: 1000}
	for _, option := range options {
		option(&settings)
	}
	opened, err := a.connection.subscribe(from, settings)
	return consumer{a, opened}, err
}

func (a application) temporaryQueue() (destination, consumer) {
	a.scene.t.Helper()
	address, opened, err := a.connection.temporaryQueue()
	a.check(err)
	return address, consumer{a, opened}
}
