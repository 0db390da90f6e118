// Package stomp tests what is particular to STOMP, by raw frames against the real binary. What holds for every
// protocol is in test/behaviour.
package stomp

import (
	"os"
	"testing"

	. "github.com/towline-mq/towline/test/harness"
)

func TestMain(m *testing.M) { os.Exit(Main(m)) }

// start gives a test a broker of its own.
func start(t *testing.T, config string) *Broker {
	t.Helper()
	t.Parallel()
	return Start(t, config)
}

// eachVersion runs a test on a new broker for each version, and gives it the CONNECT header that asks for that one.
func eachVersion(t *testing.T, config string, test func(t *testing.T, broker *Broker, accept string)) {
	t.Parallel()
	for _, version := range []string{"1.0", "1.1", "1.2"} {
		t.Run(version, func(t *testing.T) { test(t, start(t, config), "accept-version:"+version) })
	}
}

// send returns a SEND of text. Its destination is the queue "work", unless the headers name another.
func send(text string, headers ...string) Frame {
	return withDefault(NewFrame("SEND", headers...), "destination", "/queue/work").WithText(text)
}

// sendBytes is send with a content-length.
func sendBytes(body []byte, headers ...string) Frame { return send("", headers...).WithBytes(body) }

func sends(texts ...string) (frames []Frame) {
	for _, text := range texts {
		frames = append(frames, send(text))
	}
	return frames
}

// subscribe returns a SUBSCRIBE with the id "s" to the queue "work", unless the headers name others.
func subscribe(headers ...string) Frame {
	frame := withDefault(NewFrame("SUBSCRIBE", headers...), "id", "s")
	return withDefault(frame, "destination", "/queue/work")
}

func withDefault(frame Frame, name, value string) Frame {
	if frame.Has(name) {
		return frame
	}
	return frame.With(name, value)
}

// subscriber connects and subscribes.
func subscriber(broker *Broker, headers ...string) *StompPeer {
	peer := broker.Stomp()
	peer.Do(subscribe(headers...))
	return peer
}

// hold requires that the next frames are messages with these bodies.
func hold(t *testing.T, peer *StompPeer, texts ...string) (messages []Frame) {
	t.Helper()
	for _, text := range texts {
		messages = append(messages, peer.ExpectText(text))
	}
	return messages
}

// lacks requires that a frame has none of these headers.
func lacks(t *testing.T, frame Frame, names ...string) {
	t.Helper()
	for _, name := range names {
		if frame.Has(name) {
			t.Fatalf("want no %s in %v", name, frame)
		}
	}
}

// awaitCounts waits until "work" has that many messages in flight, and that many ready.
func awaitCounts(broker *Broker, inFlight, ready int) {
	broker.Await("work", func(queue Destination) bool { return queue.InFlight == inFlight && queue.Ready == ready })
}
