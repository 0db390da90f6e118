package gateway

import (
	"errors"
	"sync"
	"time"

	"github.com/towline-mq/towline/internal/broker"
)

// laneKey names another broker's lane, across its connections.
type laneKey struct {
	container string
	address   broker.Address
}

// progress is how far a large message has come.
type progress struct {
	resumePoint
	head     []byte
	sections sectionScanner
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
			return nil, errNotResumable()
		}
		u.blob, u.synced, from.blob = from.blob, from.synced, nil
		from.fail(errTakenOver)
		p.surplus = u.blob.Size() - p.offset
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
	p.offset += int64(len(data))
	if p.sections.scan(data); p.upload != nil {
		return
	}
	if previous := s.byLane[p.key]; previous != nil {
		close(previous.displaced)
	} else if s.byLane == nil {
		s.byLane = map[laneKey]*partial{}
	}
	p.upload, s.byLane[p.key] = u, p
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
