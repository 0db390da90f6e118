package engine

import "github.com/towline-mq/towline/internal/broker"

// sampleCost is the work of sampling one destination.
const sampleCost = 2

// Rates is messages a second, between the last two samples. A topic has only In.
type Rates struct{ In, Out float32 }

// Sampling is one round of samples, over the destinations that have had traffic lately.
type Sampling struct {
	// PerSecond turns a count since the last round into a rate. It is 0 in the first round.
	PerSecond float32
	// Busy gets the names of backlogs that have had traffic, until it has BusyLimit.
	Busy      []string
	BusyLimit int

	next uint64
}

// Sample renews the Status.Rates of a turn's worth of destinations, and reports whether more remain.
func (e *Engine) Sample(round *Sampling) (more bool) {
	active := &e.counters.active
	for range TurnSize / sampleCost {
		id, _, found := active.Seek(round.next)
		if !found {
			return false
		}
		round.next = id + 1
		e.meter.spend(sampleCost)
		sampled, _ := e.catalog.byID.Get(id)
		switch busy := sampled.sample(round.PerSecond); {
		case !busy:
			// It has stayed for this one round, in which its rates fell to zero.
			sampled.counters.active = false
			active.Delete(id)
		case sampled.Kind != broker.Topic && len(round.Busy) < round.BusyLimit:
			round.Busy = append(round.Busy, sampled.Name)
		}
	}
	return true
}

// sample reports whether any message has entered or left since the last call.
func (d *destination) sample(perSecond float32) (busy bool) {
	c := &d.counters
	in, out := c.own.Enqueued, c.own.Out()
	if d.Kind == broker.Topic {
		in = c.own.Published
	}
	busy = in != c.sampledIn || out != c.sampledOut
	c.rates = Rates{In: float32(in-c.sampledIn) * perSecond, Out: float32(out-c.sampledOut) * perSecond}
	c.sampledIn, c.sampledOut = in, out
	return busy
}
