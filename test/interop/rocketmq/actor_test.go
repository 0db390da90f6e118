//go:build interop

package rocketmq

import (
	"cmp"
	"maps"
	"slices"
	"testing"
	"time"

	. "github.com/towline-mq/towline/test/harness"
)

const (
	orders = "orders"
	// billing is the usual consumer group, and billingOfOrders its name in the broker.
	billing         = "billing"
	billingOfOrders = orders + "::" + billing
	partitions      = 4
)

// application is a driver as one test uses it.
type application struct {
	t      *testing.T
	driver *driver
}

// actor is a producer or a consumer, which is stopped at the end of the test.
type actor struct {
	application
	number  int
	reports chan line
	stopped bool
}

func (a application) tryStart(kind string, s settings) (*actor, error) {
	const mostReports = 4096
	started := &actor{application: a}
	started.number, started.reports = a.driver.newInbox(mostReports)
	if _, err := a.driver.call(line{Actor: started.number, Do: kind, Settings: s}); err != nil {
		return nil, err
	}
	a.t.Cleanup(started.stop)
	return started, nil
}

func (a application) start(kind, group string, s settings) *actor {
	a.t.Helper()
	s.Group, s.Topic = cmp.Or(s.Group, group), cmp.Or(s.Topic, orders)
	started, err := a.tryStart(kind, s)
	Check(a.t, err)
	return started
}

func (a application) producer(s settings) *actor { return a.start("producer", "shop", s) }
func (a application) consumer(s settings) *actor { return a.start("push", billing, s) }
func (a application) puller(s settings) *actor   { return a.start("pull", billing, s) }

func (a *actor) try(command string, notes ...note) ([]note, error) {
	return a.driver.call(line{Actor: a.number, Do: command, Notes: notes})
}

func (a *actor) do(command string, notes ...note) []note {
	a.t.Helper()
	results, err := a.try(command, notes...)
	Check(a.t, err)
	return results
}

// insist repeats a send until it is confirmed, as an application does while its broker is away.
func (a *actor) insist(notes ...note) {
	a.t.Helper()
	for _, each := range notes {
		Eventually(a.t, func() error {
			_, err := a.try("sync", each)
			return err
		})
	}
}

func (a *actor) stop() {
	if !a.stopped {
		a.stopped = true
		a.do("stop")
	}
}

func (a *actor) next() note {
	a.t.Helper()
	select {
	case report := <-a.reports:
		return report.Notes[0]
	case <-time.After(Patience):
		a.t.Fatal("nothing has come")
		return note{}
	}
}

// taken returns what has come so far.
func (a *actor) taken() (notes []note) {
	for len(a.reports) > 0 {
		notes = append(notes, a.next())
	}
	return notes
}

// expect requires that the next messages are these, in any order, and returns them by body.
func (a *actor) expect(bodies ...string) map[string]note {
	a.t.Helper()
	got := map[string]note{}
	for range bodies {
		next := a.next()
		if _, repeats := got[next.Body]; repeats || !slices.Contains(bodies, next.Body) {
			a.t.Fatalf("%.100q came after %.100q, want %.100q", next.Body, slices.Sorted(maps.Keys(got)), bodies)
		}
		got[next.Body] = next
	}
	return got
}

// await is expect where messages may come twice, and earlier ones again.
func (a *actor) await(bodies ...string) {
	a.t.Helper()
	for missing := slices.Clone(bodies); len(missing) > 0; {
		next := a.next().Body
		missing = slices.DeleteFunc(missing, func(body string) bool { return body == next })
	}
}

// finish waits until a consumer has committed all that its group has, and requires that nothing more has come.
func (a *actor) finish(broker *Broker, group string) {
	a.t.Helper()
	broker.AwaitDepth(group, 0)
	a.stop()
	Equal(a.t, "what else has come", bodiesOf(a.taken()), nil)
}

// order returns a message for the usual topic, with names and values of properties.
func order(body string, properties ...string) note {
	made := note{Topic: orders, Body: body, Properties: map[string]string{}}
	for pair := range slices.Chunk(properties, 2) {
		made.Properties[pair[0]] = pair[1]
	}
	return made
}

func ordersOf(bodies []string, properties ...string) (notes []note) {
	for _, body := range bodies {
		notes = append(notes, order(body, properties...))
	}
	return notes
}

func bodiesOf(notes []note) (bodies []string) {
	for _, each := range notes {
		bodies = append(bodies, each.Body)
	}
	return bodies
}

func at(broker *Broker) settings { return settings{Server: broker.Address} }
