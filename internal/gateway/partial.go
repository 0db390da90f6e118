package gateway

import (
	"crypto/sha256"
	"errors"
	"sync"
	"time"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/message"
)

// laneKey names another broker's lane, across its connections.
type laneKey struct {
	from    string
	address broker.Address
}

// ResumePoint says how much of which message a broker has. A route header holds the origin's identity
// and the message's number, so within a lane its digest stands for one message for ever.
type ResumePoint struct {
	Digest [sha256.Size]byte
	Offset int64
}

func (r *ResumePoint) isFor(header []byte) bool {
	return r.Offset > 0 && r.Digest == sha256.Sum256(header)
}

// progress is how far a large message has come.
type progress struct {
	ResumePoint
	head     []byte
	sections message.SectionScanner
	upload   *upload
}

// partials has the latest unfinished upload of each lane. One is listed from its first write, not from
// when its link is lost, because the sender often knows first and is back before that.
type partials struct {
	mutex   sync.Mutex
	byLane  map[laneKey]*partial
	orphans int
}

// partial is the part of an upload that lets another take it over.
type partial struct {
	all *partials
	key laneKey
	// progress changes under both the upload's mutex and that of all.
	progress
	displaced chan struct{}

	// Guarded by the upload's mutex.
	earlier *upload // that has the file, until the first write
	surplus int64   // bytes to come that the file already has
}

func (s *partials) start(key laneKey, from progress) *partial {
	started := &partial{all: s, key: key, progress: from, earlier: from.upload, displaced: make(chan struct{})}
	started.upload = nil
	return started
}

func (s *partials) find(key laneKey) progress {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if found := s.byLane[key]; found != nil {
		return found.progress
	}
	return progress{}
}

var errTakenOver = errors.New("a later transfer has taken the message over")

// inherit gives u the file of the upload that it resumes, and returns the part of data that the file
// lacks. The earlier one may have written more since the sender was told its offset.
func (p *partial) inherit(u *upload, data []byte) ([]byte, error) {
	if from := p.earlier; from != nil {
		p.earlier = nil
		from.mutex.Lock()
		defer from.mutex.Unlock()
		if from.err != nil || from.finished {
			return nil, errNotResumable
		}
		u.blob = from.blob
		u.synced = from.synced
		from.blob = nil
		from.fail(errTakenOver)
		p.surplus = u.blob.Size() - p.Offset
	}
	skipped := min(p.surplus, int64(len(data)))
	p.surplus -= skipped
	return data[skipped:], nil
}

// advance notes that u has stored data.
func (p *partial) advance(u *upload, data []byte) {
	s := p.all
	s.mutex.Lock()
	defer s.mutex.Unlock()
	p.Offset += int64(len(data))
	p.sections.Scan(data)
	if p.upload != nil {
		return
	}
	if previous := s.byLane[p.key]; previous != nil {
		close(previous.displaced)
	} else if s.byLane == nil {
		s.byLane = map[laneKey]*partial{}
	}
	p.upload = u
	s.byLane[p.key] = p
}

// withdraw is for an upload that has finished or failed. The partial may be nil.
func (p *partial) withdraw() {
	if p == nil {
		return
	}
	s := p.all
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.byLane[p.key] == p {
		delete(s.byLane, p.key)
		close(p.displaced)
	}
}

// relist offers the file of a message that arrived whole and was refused for now, so that trying again
// does not mean sending it again.
func (s *partials) relist(refused *upload) *upload {
	whole := refused.partial.progress
	whole.upload = nil
	kept := &upload{blob: refused.blob, synced: true, partial: s.start(refused.partial.key, whole)}
	kept.partial.advance(kept, nil)
	return kept
}

// keepPartial aborts an upload that has lost its link, but not before another has had time to take it
// over. A full disk needs the room more.
func (g *Gateway) keepPartial(u *upload) {
	s, full := &g.partials, g.options.Core.Usage().Full
	s.mutex.Lock()
	kept := s.byLane[u.partial.key] == u.partial && s.orphans < maxPartials && !full
	s.orphans++
	s.mutex.Unlock()
	end := func() {
		u.abort()
		s.mutex.Lock()
		defer s.mutex.Unlock()
		s.orphans--
	}
	if !kept || !g.enter(func() {}) {
		end()
		return
	}
	go func() {
		defer g.exit(func() {})
		defer end()
		select {
		case <-time.After(partialLifetime):
		case <-u.partial.displaced:
		case <-g.closed:
		}
	}()
}
