package gateway

import (
	"errors"
	"sync"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/core"
	"github.com/towline-mq/towline/internal/store"
)

var errAborted = errors.New("the upload was aborted")

func errStoring(err error) *broker.Error {
	if refusal, ok := errors.AsType[*broker.Error](err); ok {
		return refusal
	}
	code := broker.Internal
	if errors.Is(err, store.ErrFull) {
		code = broker.LimitExceeded
	}
	return broker.Refuse(code, "cannot store the message: %v", err)
}

// upload is the file of a large message that is arriving. One goroutine writes it, and another finishes or
// aborts it, so it has a mutex of its own.
type upload struct {
	mutex sync.Mutex
	blob  *store.Blob // nil before the first write, and after an error
	err   error
	// partial is set, before the first write, for a message from another broker.
	partial *partial
	// start is set, before finish, if the file's first bytes were not known when they were written.
	start []byte
	// convert is set, before finish, if the file is not yet in the stored encoding. The result may have limit bytes.
	convert BodyConversion
	limit   int64
	// finished says that the file is the core's to have, and synced that it is whole and on disk.
	finished, synced bool

	// ended is guarded by the client's mutex. Once it is set, the rest no longer changes.
	ended bool
}

func (u *upload) write(in *core.Core, data []byte) error {
	u.mutex.Lock()
	defer u.mutex.Unlock()
	if u.err != nil {
		return nil
	}
	var err error
	missing := data
	if u.partial != nil {
		missing, err = u.partial.inherit(u, data)
	}
	if err == nil && u.blob == nil {
		u.blob, err = in.CreateBlob()
	}
	if err == nil && len(missing) > 0 {
		_, err = u.blob.Write(missing)
	}
	if err == nil && u.partial != nil {
		u.partial.advance(u, data)
	}
	u.fail(err)
	return err
}

func (u *upload) rewrite(offset int64, data []byte) error {
	u.mutex.Lock()
	defer u.mutex.Unlock()
	if u.err != nil {
		return nil
	}
	u.fail(u.blob.Rewrite(offset, data))
	return u.err
}

// finish holds one of the tokens in syncing while it waits for this broker's disk.
func (u *upload) finish(syncing chan struct{}) {
	u.mutex.Lock()
	defer u.mutex.Unlock()
	if u.err == nil && u.start != nil {
		u.fail(u.blob.Rewrite(0, u.start))
	}
	if u.err != nil {
		return
	}
	u.finished = true
	u.partial.withdraw()
	if !u.synced {
		u.fail(u.sync(syncing))
	}
	if !u.synced && u.err == nil {
		u.fail(u.blob.Finish())
	}
}

func (u *upload) sync(syncing chan struct{}) error {
	syncing <- struct{}{}
	defer func() { <-syncing }()
	return u.blob.Sync()
}

func (u *upload) abort() {
	u.mutex.Lock()
	defer u.mutex.Unlock()
	u.fail(errAborted)
}

func (u *upload) fail(err error) {
	if err == nil || u.err != nil {
		return
	}
	u.err = err
	u.partial.withdraw()
	if u.blob != nil {
		u.blob.Abort()
		u.blob = nil
	}
}
