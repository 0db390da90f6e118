package record

import (
	"errors"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/topology"
)

var errBadTrail = errors.New("a message's path is malformed")

// Seal returns a trail that is ready to be logged. Its encoding is: host, the
// number of brokers on the path, those, their names, after, the number of waiters, those.
func Seal(trail topology.Trail) *topology.Trail {
	e := encoder(nil).broker(trail.Host).brokers(trail.Path)
	for _, name := range trail.Names {
		e = e.text(name)
	}
	trail.Encoded = e.number(trail.After).brokers(trail.Waiters)
	return &trail
}

// trail writes a sealed trail as a text, which is empty for nil.
func (e encoder) trail(trail *topology.Trail) encoder {
	if trail == nil {
		return e.number(0)
	}
	return e.bytes(trail.Encoded)
}

// Trails has decoded trails by their encoding, so that the messages which came
// the same way share one. With a nil Trails, each gets its own.
type Trails map[string]*topology.Trail

const (
	maxKnownTrails = 4096
	// maxKnownTrailSize is the longest encoding that a Trails keeps.
	maxKnownTrailSize = 1 << 10
)

func (d *decoder) trail(known Trails) *topology.Trail {
	encoded := d.bytes()
	if found := known[string(encoded)]; found != nil || len(encoded) == 0 {
		return found
	}
	fields := decoder{data: encoded}
	read := topology.Trail{Host: fields.broker(), Path: fields.brokers()}
	for range read.Path {
		read.Names = append(read.Names, fields.text())
	}
	read.After = fields.number()
	read.Waiters = fields.brokers()
	if fields.err != nil || len(read.Path) == 0 || len(read.Path) > topology.MaxHops {
		d.fail(errBadTrail)
		return nil
	}
	sealed := Seal(read)
	if len(known) >= maxKnownTrails {
		clear(known)
	}
	if known != nil && len(encoded) <= maxKnownTrailSize {
		known[string(encoded)] = sealed
	}
	return sealed
}

// Hop is a message's place in the network: number, due, expires, trail. It is
// also the route header that travels with the message: see docs/routing.md.
type Hop struct {
	// Trail is nil, and Number 0, until the message's origin forwards it.
	Trail  *topology.Trail
	Number uint64
	// Due and Expires are as the origin worked them out, in epoch milliseconds.
	Due, Expires int64
}

// AppendHeader writes a route header.
func (h Hop) AppendHeader(buffer []byte) []byte { return encoder(buffer).hop(h) }

// DecodeHeader reads a route header.
func DecodeHeader(header []byte, known Trails) (Hop, error) {
	d := decoder{data: header}
	read := d.hop(known)
	return read, d.err
}

func (e encoder) hop(h Hop) encoder {
	return e.number(h.Number).signed(h.Due).signed(h.Expires).trail(h.Trail)
}

func (d *decoder) hop(known Trails) Hop {
	return Hop{Number: d.number(), Due: d.signed(), Expires: d.signed(), Trail: d.trail(known)}
}

// Forward moves messages from a transit queue into lanes: from, first position,
// first number, the number of branches, each a lane and a trail, and positions.
type Forward struct {
	From uint64
	// The messages get consecutive new positions from FirstPosition.
	FirstPosition uint64
	// They are numbered from FirstNumber if this broker is their origin. It is 0 if they have numbers.
	FirstNumber uint64
	Branches    []Branch
	Positions   Spans
}

// Branch is one lane that forwarded messages enter, and the trail that they have there.
type Branch struct {
	Lane  uint64
	Trail *topology.Trail
}

func (r *Forward) Append(buffer []byte) []byte {
	e := begin(buffer, KindForward).number(r.From).number(r.FirstPosition).number(r.FirstNumber)
	e = e.number(uint64(len(r.Branches)))
	for _, each := range r.Branches {
		e = e.number(each.Lane).trail(each.Trail)
	}
	return e.spans(r.Positions)
}

func (r *Forward) Decode(data []byte, known Trails) error {
	d := fieldsOf(data)
	r.From = d.number()
	r.FirstPosition = d.number()
	r.FirstNumber = d.number()
	r.Branches = r.Branches[:0]
	for count := d.number(); count > 0 && d.err == nil; count-- {
		r.Branches = append(r.Branches, Branch{Lane: d.number(), Trail: d.trail(known)})
	}
	r.Positions = d.spans(r.Positions)
	return d.err
}

// Series is what a broker remembers of the messages that one origin has numbered
// for one destination. Only a checkpoint has it: origin, kind, name, forwarded, the
// number of targets, their names, and to the end each span's start and its length less one.
// In format 2, those with no kind and no name have the numbers of an origin's merged series.
type Series struct {
	Origin topology.BrokerID
	Kind   broker.Kind
	Name   string
	// Forwarded is the last number that was passed on, and Via names the targets that it went to.
	Forwarded uint64
	Via       []string
	// Received has the numbers that have come. Nothing is known of those up to
	// Forgotten, which is stored as a span from 0, since no message has that number.
	Received  Spans
	Forgotten uint64
}

func (e encoder) series(s *Series) encoder {
	e = e.broker(s.Origin).number(uint64(s.Kind)).text(s.Name).number(s.Forwarded).texts(s.Via)
	if s.Forgotten != 0 {
		e = e.number(0).number(s.Forgotten)
	}
	for _, each := range s.Received {
		e = e.number(each.From).number(each.To - each.From)
	}
	return e
}

// Decode reads a BlockSeries, into new slices.
func (s *Series) Decode(block []byte) error {
	d := fieldsOf(block)
	*s = Series{Origin: d.broker(), Kind: broker.Kind(d.number()), Name: d.text(), Forwarded: d.number(), Via: d.texts()}
	for d.more() {
		first := d.number()
		last := first + d.number()
		if first == 0 {
			s.Forgotten = last
		} else {
			s.Received = append(s.Received, Span{first, last})
		}
	}
	return d.err
}

// Merge ends a series, and adds its numbers to those of all its origin's ended series: origin, kind, name.
type Merge struct {
	Origin topology.BrokerID
	Kind   broker.Kind
	Name   string
}

func (r *Merge) Append(buffer []byte) []byte {
	return begin(buffer, KindMerge).broker(r.Origin).number(uint64(r.Kind)).text(r.Name)
}

func (r *Merge) Decode(data []byte) error {
	d := fieldsOf(data)
	*r = Merge{Origin: d.broker(), Kind: broker.Kind(d.number()), Name: d.text()}
	return d.err
}

// AppendPath adds to a list of return paths: the number of brokers, and those.
func AppendPath(list []byte, path []topology.BrokerID) []byte { return encoder(list).brokers(path) }

// DecodePaths reads a list of return paths.
func DecodePaths(list []byte) (paths [][]topology.BrokerID, err error) {
	d := decoder{data: list}
	for d.more() {
		path := d.brokers()
		if d.err != nil || len(path) == 0 || len(path) >= topology.MaxHops {
			return nil, errors.New("the list of brokers that take replies is malformed")
		}
		paths = append(paths, path)
	}
	return paths, nil
}
