package behaviour

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	. "github.com/towline-mq/towline/test/harness"
)

// consumer is a subscription, and the application that has it.
type consumer struct {
	application
	subscription subscription
}

// next returns the next message, unsettled and unchecked.
func (c consumer) next() held {
	c.scene.t.Helper()
	received, err := c.subscription.receive()
	c.check(err)
	return held{received, c.application}
}

// expect requires that the next message is the one that scene.message makes for this label, and leaves it unsettled.
func (c consumer) expect(label string) held {
	t := c.scene.t
	t.Helper()
	received, err := c.subscription.receive()
	if err != nil {
		t.Fatalf("waiting for %s: %v", label, err)
	}
	Equal(t, "the next message", received.label, label)
	body, _ := received.body.([]byte)
	if !bytes.Equal(body, Body(label, c.scene.bodySize)) {
		t.Fatalf("%s came changed, as a %T of which %d bytes are binary", label, received.body, len(body))
	}
	return held{received, c.application}
}

// hold is expect for several messages.
func (c consumer) hold(labels ...string) (messages []held) {
	c.scene.t.Helper()
	for _, label := range labels {
		messages = append(messages, c.expect(label))
	}
	return messages
}

// consume expects and acknowledges each of these messages in turn.
func (c consumer) consume(labels ...string) {
	c.scene.t.Helper()
	for _, label := range labels {
		c.expect(label).acknowledge()
	}
}

// browse requires that a browser shows these messages and ends.
func (c consumer) browse(labels ...string) {
	c.scene.t.Helper()
	c.hold(labels...)
	if err := c.expectEnd(); !errors.Is(err, io.EOF) {
		c.scene.t.Fatalf("the browser ended with %v", err)
	}
}

// expectEnd requires that the subscription ends before another message, and returns why.
func (c consumer) expectEnd() error {
	t := c.scene.t
	t.Helper()
	received, err := c.subscription.receive()
	if err == nil {
		t.Fatalf("got %s, want the end of the subscription", received.label)
	}
	if errors.Is(err, context.DeadlineExceeded) {
		t.Fatal("the subscription has not ended")
	}
	return err
}

func (c consumer) unsubscribe() {
	c.scene.t.Helper()
	c.check(c.subscription.unsubscribe())
}

// held is a message that a consumer has, and has not settled.
type held struct {
	delivery
	owner application
}

func (h held) acknowledge() {
	h.owner.scene.t.Helper()
	h.owner.check(h.delivery.acknowledge())
}

func (h held) fail() {
	h.owner.scene.t.Helper()
	h.owner.check(h.delivery.fail())
}

// first requires that the message is not marked redelivered, and again that it is.
func (h held) first() held {
	h.owner.scene.t.Helper()
	return h.marked(false)
}

func (h held) again() held {
	h.owner.scene.t.Helper()
	return h.marked(true)
}

func (h held) marked(redelivered bool) held {
	h.owner.scene.t.Helper()
	Equal(h.owner.scene.t, h.label+" is marked redelivered", h.redelivered, redelivered)
	return h
}

// text returns a property as text, which is how every protocol can show it.
func (h held) text(name string) string { return fmt.Sprint(h.properties[name]) }
