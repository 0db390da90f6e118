package gateway

import (
	"context"
	"errors"
	"io"

	"github.com/towline-mq/towline/internal/store"
)

const (
	// shortRequest is the most that a request has in memory while it arrives.
	shortRequest = 16 << 10
	// requestCopies is how many times its own size a request takes while it is decoded and served.
	requestCopies = 4
)

// ReadRequest reads all that a user without a connection sends. A long request arrives on disk, and then
// waits its turn for memory, which it has until release is called. So one that stops delays no other.
// An error is the source's, the context's, or a *broker.Error.
func (g *Gateway) ReadRequest(ctx context.Context, source io.Reader) (request []byte, release func(), err error) {
	start, err := io.ReadAll(io.LimitReader(source, shortRequest))
	if err != nil || len(start) < shortRequest {
		return start, func() {}, err
	}
	file, err := g.options.Core.Stash([][]byte{start})
	if err != nil {
		return nil, nil, errStoring(err)
	}
	defer file.Remove()
	rest, err := stashAll(file, source, start)
	if err != nil {
		return nil, nil, err
	}
	return g.loadRequest(ctx, file, shortRequest+rest)
}

// stashAll appends a source to a file, through a buffer, and returns how long it was.
func stashAll(file *store.Stash, source io.Reader, buffer []byte) (size int, err error) {
	for {
		count, err := source.Read(buffer)
		size += count
		if failure := file.Append([][]byte{buffer[:count]}); failure != nil {
			return 0, errStoring(failure)
		}
		if errors.Is(err, io.EOF) {
			return size, nil
		}
		if err != nil {
			return 0, err
		}
	}
}

func (g *Gateway) loadRequest(ctx context.Context, file *store.Stash, size int) (request []byte, release func(), err error) {
	// The line for memory needs only a client's account and its context.
	holder := &Client{gateway: g, account: g.options.Core.Memory().Open(), login: login{context: ctx}}
	if !g.incoming.take(holder, func() int { return requestCopies * size }) {
		return nil, nil, ctx.Err()
	}
	release = func() { g.incoming.charge(holder, -requestCopies*size) }
	request = make([]byte, size)
	if err := file.Read([][]byte{request}); err != nil {
		release()
		return nil, nil, errStoring(err)
	}
	return request, release, nil
}
