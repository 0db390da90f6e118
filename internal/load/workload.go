// Package load is a pipelining load generator for any AMQP 1.0 broker. It checks that every message arrives once and
// intact, and in order within its group.
//
// It usually shares a machine with the broker, so it allocates nothing per message, and reads the clock, takes a lock
// and makes a system call only once per batch.
package load

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"net/url"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/towline-mq/towline/internal/amqp"
	"github.com/towline-mq/towline/internal/transport"
)

// Limits on a workload.
const (
	maxCount         = math.MaxUint32
	maxSize          = 256 << 20
	maxConnections   = 10_000
	maxWindow        = 100_000 // whose confirmations fit a socket's buffers: see connection.flush
	maxGroups        = 10_000_000
	maxSubscriptions = 100_000
)

// Workload describes one run.
type Workload struct {
	URL     string // HOST:PORT or amqp://[USER:PASSWORD@]HOST[:PORT]
	Address string // goes to the broker as it is
	Source  string // where consumers attach, if not at Address
	Topic   bool   // implied by an address that starts with topic://
	// SourceURL is the consumers' broker, if messages are forwarded to another.
	SourceURL string

	// Sending ends at whichever of these comes first. Zero is no limit.
	Count    int64
	Duration time.Duration

	Size       int // of the body
	Persistent bool
	Properties map[string]string // the same on every message
	Selector   string            // of every consumer

	// Each has its own connection. Without consumers the messages stay with the broker, and without producers Count
	// messages of earlier runs are taken.
	Producers, Consumers int
	InFlight             int // unconfirmed messages of each producer
	Prefetch             int // of each consumer

	// Rate, unless it is zero, fixes the messages a second of all producers together. Latency then counts from when a
	// message was due, so that a broker cannot hide a pause by holding up the sender.
	Rate float64

	// Messages take turns among so many groups.
	Groups, OrderingGroups int

	// Subscriptions, unless it is zero, gives the consumer so many links to the topic, each with its own selector.
	// Every message matches the first, or with Spread the next in turn.
	Subscriptions int
	Spread        bool

	// Stall is how long nothing may happen before the run fails.
	Stall time.Duration

	// OnStart is called once all links are attached, and OnFinish before any is closed. Either may be nil.
	OnStart, OnFinish func()
}

// Check reports what makes the workload impossible to run.
func (w *Workload) Check() error {
	_, err := parseURL(w.URL)
	_, sourceErr := parseURL(cmp.Or(w.SourceURL, w.URL))
	return cmp.Or(err, sourceErr,
		within("the count", w.Count, 0, maxCount),
		within("the size", int64(w.Size), stampSize, maxSize),
		within("the number of producers", int64(w.Producers), 0, maxConnections),
		within("the number of consumers", int64(w.Consumers), 0, maxConnections),
		within("the number in flight", int64(w.InFlight), 1, maxWindow),
		within("the prefetch", int64(w.Prefetch), 1, maxWindow),
		within("the number of groups", int64(w.Groups), 0, maxGroups),
		within("the number of ordering groups", int64(w.OrderingGroups), 0, maxGroups),
		within("the number of subscriptions", int64(w.Subscriptions), 0, maxSubscriptions),
		w.checkProperties(),
		w.conflict())
}

func (w *Workload) checkProperties() error {
	for name, value := range w.Properties {
		if !utf8.ValidString(name) || !utf8.ValidString(value) {
			return fmt.Errorf("the property %q is not UTF-8", name)
		}
	}
	return nil
}

func within(what string, value, least, most int64) error {
	if value < least || value > most {
		return fmt.Errorf("%s must be from %d to %d, not %d", what, least, most, value)
	}
	return nil
}

func (w *Workload) conflict() error {
	switch {
	case w.Address == "":
		return errors.New("the address is empty")
	case w.Producers+w.Consumers == 0:
		return errors.New("there must be a producer or a consumer")
	case w.Duration < 0 || w.Stall <= 0:
		return errors.New("the duration and the stall limit must be positive")
	case w.Count == 0 && w.Duration == 0:
		return errors.New("there must be a count or a duration")
	case w.Rate != 0 && !(w.Rate >= 0.001 && w.Rate <= 1e9):
		return fmt.Errorf("the rate must be from 0.001 to a billion, not %g", w.Rate)
	case w.Producers == 0 && (w.Duration > 0 || w.Rate > 0 || w.Subscriptions > 0):
		return errors.New("a duration, a rate and subscriptions need a producer")
	case w.Groups > 0 && w.OrderingGroups > 0:
		return errors.New("choose message groups or ordering groups, not both")
	case w.Subscriptions > 0 && (w.Consumers != 1 || w.Selector != ""):
		return errors.New("subscriptions need exactly one consumer, with no selector of its own")
	case w.Spread && w.Subscriptions == 0:
		return errors.New("spreading needs subscriptions")
	case w.topic() && w.Consumers > 1 && !strings.Contains(w.source(), "::"):
		return errors.New("each consumer of a topic gets every message, so use one, or a consumer group as the source")
	}
	return nil
}

func (w *Workload) topic() bool {
	return w.Topic || w.Subscriptions > 0 || strings.HasPrefix(w.Address, "topic://")
}

func (w *Workload) source() string { return cmp.Or(w.Source, w.Address) }

func (w *Workload) capabilities() []amqp.Symbol {
	if w.topic() {
		return []amqp.Symbol{amqp.CapabilityTopic}
	}
	return []amqp.Symbol{amqp.CapabilityQueue}
}

// matching is how many of a consumer's links get messages.
func (w *Workload) matching() int {
	if w.Spread {
		return w.Subscriptions
	}
	return 1
}

// endpoint is where and how to connect.
type endpoint struct {
	address     string
	private     bool
	credentials *amqp.Credentials // nil without a user
}

func (e endpoint) mechanisms() []amqp.Mechanism {
	if e.credentials == nil {
		return []amqp.Mechanism{amqp.Anonymous()}
	}
	return e.credentials.Mechanisms(e.private)
}

// inEitherForm is amqp.Credentials.InEitherForm, where there are credentials.
func (e endpoint) inEitherForm(attempt func() error) error {
	if e.credentials == nil {
		return attempt()
	}
	return e.credentials.InEitherForm(attempt)
}

func parseURL(text string) (endpoint, error) {
	if !strings.Contains(text, "://") {
		text = "amqp://" + text
	}
	parsed, err := url.Parse(text)
	if err != nil || parsed.Scheme != "amqp" || parsed.Hostname() == "" {
		// The text stays out of the error, since it may hold a password.
		return endpoint{}, errors.New("the URL must be HOST:PORT or amqp://[USER:PASSWORD@]HOST[:PORT]")
	}
	e := endpoint{address: transport.HostPort(parsed), private: transport.IsPrivate(parsed)}
	if parsed.User != nil {
		password, _ := parsed.User.Password()
		e.credentials = amqp.NewCredentials(parsed.User.Username(), password)
	}
	return e, nil
}
