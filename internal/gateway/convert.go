package gateway

import (
	"cmp"
	"io"
	"runtime"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/store"
)

// BodyConversion makes a stored body of at most limit bytes from what a client sent, for one that could not be
// converted as it arrived. It runs on a worker, without the mutex.
type BodyConversion func(body BodyWriter, sent io.Reader, limit int64) *broker.Error

// BodyWriter takes a stored body.
type BodyWriter interface {
	io.Writer
	// Rewrite replaces a few bytes that were written.
	Rewrite(offset int64, data []byte) error
}

// convert replaces an upload's file by what its conversion makes of it, if it has one.
func (in *intake) convert(u *upload) {
	if u.convert == nil {
		return
	}
	g := in.client.gateway
	in.converting.Lock()
	defer in.converting.Unlock()
	g.converting <- struct{}{}
	defer func() { <-g.converting }()
	u.mutex.Lock()
	defer u.mutex.Unlock()
	if u.err == nil {
		u.fail(u.replace(g))
	}
}

func (u *upload) replace(g *Gateway) error {
	sent := u.blob
	defer sent.Abort()
	source, err := sent.ReadBack()
	if err != nil {
		return err
	}
	u.blob, err = g.options.Core.CreateBlob()
	if err != nil {
		return err
	}
	files := convertedFiles{gateway: g, source: source, target: u.blob}
	refusal := u.convert(&files, &files, u.limit)
	if files.err == nil && refusal != nil {
		return refusal
	}
	return files.err
}

// convertedFiles is a conversion's input and output. It keeps their first failure, which is no fault of the message.
type convertedFiles struct {
	gateway *Gateway
	source  io.Reader
	target  *store.Blob
	err     error
}

func (f *convertedFiles) Read(room []byte) (int, error) {
	count, err := f.source.Read(room)
	if err != io.EOF {
		f.err = cmp.Or(f.err, err)
	}
	return count, err
}

// Write ends each slice of a conversion, so it lets other work go on, and sees that the broker stops.
func (f *convertedFiles) Write(data []byte) (count int, err error) {
	runtime.Gosched()
	if f.gateway.isClosed() {
		err = f.gateway.options.errStopping()
	} else {
		count, err = f.target.Write(data)
	}
	f.err = cmp.Or(f.err, err)
	return count, err
}

func (f *convertedFiles) Rewrite(offset int64, data []byte) error {
	f.err = cmp.Or(f.err, f.target.Rewrite(offset, data))
	return f.err
}
