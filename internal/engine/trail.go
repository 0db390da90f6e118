package engine

import (
	"encoding/hex"
	"errors"
	"slices"
	"strings"
)

// BrokerID is a store's identity. It is new after a wipe or a restore.
type BrokerID [16]byte

func (id BrokerID) String() string { return hex.EncodeToString(id[:]) }

func (e encoder) broker(id BrokerID) encoder { return append(e, id[:]...) }

func (d *decoder) broker() (id BrokerID) {
	if len(d.rest) < len(id) {
		d.rest, d.err = nil, errShortRecord
		return id
	}
	d.rest = d.rest[copy(id[:], d.rest):]
	return id
}

func (e encoder) brokers(ids []BrokerID) encoder {
	e = e.number(uint64(len(ids)))
	for _, id := range ids {
		e = e.broker(id)
	}
	return e
}

func (d *decoder) brokers() (ids []BrokerID) {
	for count := d.number(); count > 0 && d.err == nil; count-- {
		ids = append(ids, d.broker())
	}
	return ids
}

// MaxHops is the most brokers that a message passes.
const MaxHops = 32

// MaxRouteHeader bounds a route header, in bytes.
const MaxRouteHeader = 128 << 10

// trail is what a run of forwarded messages has in common. It is never changed.
type trail struct {
	// host is the broker that delivers a queue message, once it is chosen.
	host BrokerID
	// path is the brokers that have forwarded it, its origin first.
	path  []BrokerID
	names []string
	// Earlier messages of the stream, up to the number after, took another
	// path, which leads to the waiters. They hold this one back for those.
	after   uint64
	waiters []BrokerID

	encoded []byte
}

// hop is a message's place in the network: see docs/routing.md.
type hop struct {
	// trail is nil, and number 0, until the message's origin forwards it.
	trail  *trail
	number uint64
	// As the origin worked them out, in epoch milliseconds.
	due, expires int64
}

// hopBytes is the memory of a hop in a table.
const hopBytes = 36

// sealed fills in the encoding.
func (t trail) sealed() *trail {
	encoded := encoder(nil).broker(t.host).brokers(t.path)
	for _, name := range t.names {
		encoded = encoded.text(name)
	}
	t.encoded = encoded.number(t.after).brokers(t.waiters)
	return &t
}

func (t *trail) passed(id BrokerID) bool { return t != nil && slices.Contains(t.path, id) }

func (t *trail) bytes() []byte {
	if t == nil {
		return nil
	}
	return t.encoded
}

// trails shares one trail among the messages that have it.
type trails map[string]*trail

var errBadTrail = errors.New("a message's path is malformed")

func (d *decoder) trail(known trails) *trail {
	encoded := d.bytes()
	if found := known[string(encoded)]; found != nil || len(encoded) == 0 {
		return found
	}
	fields := decoder{rest: encoded}
	read := trail{host: fields.broker(), path: fields.brokers()}
	for range read.path {
		read.names = append(read.names, fields.text())
	}
	read.after, read.waiters = fields.number(), fields.brokers()
	if fields.err != nil || len(read.path) == 0 || len(read.path) > MaxHops {
		d.rest, d.err = nil, errBadTrail
		return nil
	}
	if len(known) >= 4096 {
		clear(known)
	}
	known[string(encoded)] = read.sealed()
	return known[string(encoded)]
}

func (e encoder) hop(h hop) encoder {
	return e.number(h.number).signed(h.due).signed(h.expires).bytes(h.trail.bytes())
}

func (d *decoder) hop(known trails) hop {
	return hop{number: d.number(), due: d.signed(), expires: d.signed(), trail: d.trail(known)}
}

// AppendRouteHeader appends what travels with a delivery from a Lane. The next
// broker passes it as Send.Route.
func (e *Event) AppendRouteHeader(header []byte) []byte { return encoder(header).hop(e.hop) }

// pathTo names the brokers that a message has come through, and this one.
func (e *Engine) pathTo(t *trail) string {
	return strings.Join(e.extended(t).names, " > ")
}

// extended returns a trail with this broker at the end of its path.
func (e *Engine) extended(t *trail) (next trail) {
	if t != nil {
		next = *t
	}
	if !t.passed(e.self) {
		next.path, next.names = append(slices.Clip(next.path), e.self), append(slices.Clip(next.names), e.Name)
	}
	if slices.Contains(next.waiters, e.self) {
		next.waiters = without(slices.Clone(next.waiters), e.self)
	}
	return next
}
