package cluster

import (
	"context"
	"errors"
	"sync"

	"github.com/towline-mq/towline/internal/budget"
)

// This file keeps what other members can make this one hold in proportion to limits.memory.

const (
	// cargoBuffers is about what one body takes on its way, at either end. All may take an eighth of the limit.
	cargoBuffers = 256 << 10
	cargoDivisor = 8
	// The bounds on the large messages that go to one member ahead of their records.
	minPushes = 2
	maxPushes = 64
)

var errSnapshotsBusy = errors.New("it is sending another snapshot, and limits.memory leaves no room for more at once")

// pushLimit returns how many bodies may be on their way to each of so many members.
func pushLimit(memory int64, peers int) int {
	each := memory / cargoDivisor / cargoBuffers / int64(max(peers, 1))
	return int(min(max(each, minPushes), maxPushes))
}

// snapshots counts those that are being sent. Each keeps the indexes as they were, which is a
// second copy of them once the queues have turned over.
type snapshots struct {
	mutex   sync.Mutex
	running int64
}

// begin always allows one.
func (s *snapshots) begin(memory *budget.Budget) error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.running > 0 && (s.running+1)*memory.Stored() > memory.Free() {
		return errSnapshotsBusy
	}
	s.running++
	return nil
}

func (s *snapshots) end() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.running--
}

// slots bounds how many do something at once.
type slots chan struct{}

// take reports false if ctx ends first.
func (s slots) take(ctx context.Context) bool {
	select {
	case s <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}

func (s slots) release() { <-s }

// soleReader lets only a member's latest connection for entries be read. A reader that waits for the engine
// holds a message, so one for each time that the member has connected would have no bound.
type soleReader struct {
	slot slots

	mutex sync.Mutex
	// dismiss ends the latest connection.
	dismiss context.CancelFunc
}

// succeed ends the earlier connection, and takes the slot from its reader. It reports false if ctx ends first.
func (r *soleReader) succeed(ctx context.Context, cancel context.CancelFunc) bool {
	r.mutex.Lock()
	if r.dismiss != nil {
		r.dismiss()
	}
	r.dismiss = cancel
	r.mutex.Unlock()
	return r.slot.take(ctx)
}
