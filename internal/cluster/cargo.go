package cluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"time"

	"github.com/towline-mq/towline/internal/core"
	"github.com/towline-mq/towline/internal/replica"
	"github.com/towline-mq/towline/internal/store"
)

const maxIdle = 8

var (
	errNoContact = errors.New("the member does not answer")
	errBusy      = errors.New("too many large messages are on their way to the member")
)

// offer asks a member to store a large message's body, or to forget one.
type offer struct {
	Number uint64 `json:"number"`
	Length int64  `json:"length"`
	Recall bool   `json:"recall,omitempty"`
	// Optional lets a member without room refuse, and Logged says that an entry names the body.
	Optional bool `json:"optional,omitempty"`
	Logged   bool `json:"logged,omitempty"`
}

// receipt answers an offer. After one that wants the bytes, they come, and then a second receipt.
type receipt struct {
	Wanted  bool   `json:"wanted,omitempty"`
	Refusal string `json:"refusal,omitempty"`
	Full    bool   `json:"full,omitempty"`
}

// push is one body on its way to one member, or there and not yet named by an entry.
type push struct {
	cancel context.CancelFunc
	done   chan struct{}
	err    error
}

// cargoWire ends with the contact in which it was made.
type cargoWire struct {
	*wire
	contact context.Context
	release func() bool
}

func (w *cargoWire) discard() {
	w.release()
	w.drop()
}

// Spread implements store.Courier. It refuses a body for which the members that answer have no majority with room.
func (s *session) Spread(cargo store.Cargo) error {
	for {
		ended, err := s.spreadOnce(cargo)
		if ended {
			return err
		}
		select {
		case <-s.core.Failed():
			return core.ErrStopped
		case <-time.After(surveyInterval):
		}
	}
}

// spreadOnce offers a body to every member, and reports false if that may go better another time.
func (s *session) spreadOnce(cargo store.Cargo) (ended bool, err error) {
	peers := *s.peers.Load()
	var roster replica.Roster
	exhausted := map[uint64]bool{}
	s.core.Inspect(func(r *replica.Replica) {
		roster = r.Roster()
		for id := range peers {
			exhausted[id] = r.Exhausted(id)
		}
	})
	results, voters := make(chan error, len(peers)), 0
	for id, each := range peers {
		var started *push
		if !exhausted[id] {
			started = each.push(cargo, offer{Optional: true}, pushLimit(s.core.Memory().Limit, len(peers)))
		}
		if seat, _ := roster.Seat(id); !seat.Voter {
			continue
		}
		voters++
		go func() {
			if started == nil {
				results <- each.errFull()
				return
			}
			<-started.done
			results <- started.err
		}()
	}
	missing, hopeful := roster.Voters()/2, voters
	var refusal error
	for waiting := voters; waiting > 0 && missing > 0; waiting-- {
		select {
		case <-s.core.Failed():
			return true, core.ErrStopped
		case err = <-results:
		}
		switch {
		case err == nil:
			missing--
		case errors.Is(err, store.ErrFull):
			hopeful, refusal = hopeful-1, err
		case errors.Is(err, errNoContact):
			hopeful--
		}
		if refusal != nil && hopeful < roster.Voters()/2 {
			return true, refusal
		}
	}
	return missing == 0, nil
}

// push starts sending a body, unless that has been done or as many as limit are on their way.
func (p *peer) push(cargo store.Cargo, terms offer, limit int) *push {
	contact := p.reachable()
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if known := p.pushes[cargo.Number]; known != nil {
		return known
	}
	started := &push{done: make(chan struct{})}
	var body *store.BlobReader
	switch {
	case contact == nil:
		started.err = errNoContact
	case p.pushing >= limit:
		started.err = errBusy
	default:
		body, started.err = cargo.Open()
	}
	if started.err != nil {
		close(started.done)
		return started
	}
	ctx, cancel := context.WithCancel(contact)
	started.cancel, p.pushes[cargo.Number] = cancel, started
	p.pushing++
	terms.Number, terms.Length = cargo.Number, cargo.Length
	p.workers.Go(func() {
		err := p.exchange(ctx, contact, terms, body)
		_ = body.Close()
		cancel()
		p.mutex.Lock()
		defer p.mutex.Unlock()
		if p.pushing--; err != nil && p.pushes[cargo.Number] == started {
			delete(p.pushes, cargo.Number)
		}
		started.err = err
		close(started.done)
	})
	return started
}

// deliver returns once the member holds a body that the next entry names.
func (p *peer) deliver(ctx context.Context, cargo store.Cargo, optional bool) error {
	started := p.push(cargo, offer{Optional: optional, Logged: true}, maxPushes+1)
	select {
	case <-started.done:
		p.takePush(cargo.Number)
		return started.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (p *peer) takePush(number uint64) *push {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	defer delete(p.pushes, number)
	return p.pushes[number]
}

// forgetPushes is for a member that may have lost the bodies that it had. The caller holds the mutex.
func (p *peer) forgetPushes() {
	maps.DeleteFunc(p.pushes, func(_ uint64, each *push) bool {
		select {
		case <-each.done:
			return true
		default:
			return false
		}
	})
}

// Recall implements store.Courier. A body whose recall is lost expires.
func (s *session) Recall(number uint64) {
	for _, each := range *s.peers.Load() {
		if started := each.takePush(number); started != nil {
			started.cancel()
			select {
			case each.recalls <- number:
			default:
			}
		}
	}
}

func (p *peer) sendRecalls() {
	for {
		select {
		case <-p.life.Done():
			return
		case number := <-p.recalls:
			if contact := p.reachable(); contact != nil {
				_ = p.exchange(contact, contact, offer{Number: number, Recall: true}, nil)
			}
		}
	}
}

// exchange makes one offer, on a connection that has nothing else to carry meanwhile.
func (p *peer) exchange(ctx, contact context.Context, offered offer, body io.Reader) error {
	w, err := p.takeWire(ctx, contact)
	if err != nil {
		return err
	}
	keep := context.AfterFunc(ctx, w.drop)
	line := paced{w.wire, sinkStall}
	var answer receipt
	_ = w.SetWriteDeadline(time.Time{})
	if err = w.tell(offered); err == nil {
		err = hear(line, &answer)
	}
	if err == nil && answer.Wanted && body != nil {
		// A member that cannot store it says so, and hangs up.
		_, failure := io.CopyBuffer(line, body, make([]byte, store.BlobPieceSize))
		if answer = (receipt{}); failure != nil {
			line.patience = retryInterval
		}
		err = hear(line, &answer)
	}
	if answer.Full {
		err = p.errFull()
	} else if answer.Refusal != "" {
		err = errors.New(answer.Refusal)
	}
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if keep() && err == nil && len(p.idle) < maxIdle {
		p.idle = append(p.idle, w)
	} else {
		w.discard()
	}
	return err
}

func (p *peer) errFull() error { return fmt.Errorf("%w on the member %q", store.ErrFull, p.seat.Name) }

func (p *peer) takeWire(ctx, contact context.Context) (*cargoWire, error) {
	p.mutex.Lock()
	for len(p.idle) > 0 {
		last := p.idle[len(p.idle)-1]
		if p.idle = p.idle[:len(p.idle)-1]; last.contact == contact {
			p.mutex.Unlock()
			return last, nil
		}
	}
	p.mutex.Unlock()
	w, _, err := p.dial(ctx, p.seat, forCargo, nil)
	if err != nil {
		return nil, err
	}
	return &cargoWire{w, contact, context.AfterFunc(contact, w.drop)}, nil
}

func (s *session) stage(w *wire, offered offer) error {
	// A leader offers one logged body at a time, and its entries wait for that.
	if !offered.Logged {
		ctx, cancel := context.WithTimeout(s.life, sourceStall)
		defer cancel()
		if !s.arriving.take(ctx) {
			return errBusy
		}
		defer s.arriving.release()
	}
	return s.log.Stage(offered.Number, offered.Length, func(coming int64) (_ io.Reader, err error) {
		if offered.Optional {
			s.core.Control(func(r *replica.Replica, _ time.Time) { err = r.Admit(coming, offered.Logged) })
		}
		if err != nil {
			return nil, err
		}
		return paced{w, sourceStall}, w.tell(receipt{Wanted: true})
	})
}

func (s *session) receiveCargo(w *wire) {
	for {
		var offered offer
		if _ = w.SetReadDeadline(time.Time{}); hear(w, &offered) != nil {
			return
		}
		var err error
		if offered.Recall {
			s.core.Replicate(func(*replica.Replica, time.Time) { s.log.Unstage(offered.Number) })
		} else {
			err = s.stage(w, offered)
		}
		if err != nil {
			_ = w.tell(receipt{Refusal: err.Error(), Full: errors.Is(err, store.ErrFull)})
			return
		}
		if w.tell(receipt{}) != nil {
			return
		}
	}
}
