package core

import (
	"sync"
	"sync/atomic"
)

// turnLock is a mutex that knows how many wait for it, so that its holder can shorten its turn.
type turnLock struct {
	mutex   sync.Mutex
	waiting atomic.Int32
}

func (l *turnLock) Lock() {
	if l.mutex.TryLock() {
		return
	}
	l.waiting.Add(1)
	l.mutex.Lock()
	l.waiting.Add(-1)
}

func (l *turnLock) Unlock() { l.mutex.Unlock() }
