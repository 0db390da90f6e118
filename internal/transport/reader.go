package transport

import (
	"crypto/tls"
	"errors"
	"net"
	"os"
	"time"
)

// Reader reads a socket in two ways, so that a large buffer is never tied up by a peer that sends nothing:
// Read waits, and is given a small buffer; ReadReady takes what else has arrived, and never waits.
type Reader struct {
	socket net.Conn
	// poll is nil for a socket that cannot be read without waiting. Read then reads ahead into a chunk.
	poll      func([]byte) (int, error)
	webSocket *messages

	chunk  *[chunkSize]byte
	unread []byte
	// err follows what is unread.
	err error
	// filled says that the last read took all that it had room for.
	filled bool
}

// NewReader returns the reader of a socket or a Stream. ReadReady may clear the socket's read deadline.
func NewReader(socket net.Conn) *Reader {
	r := &Reader{socket: socket}
	var top any = socket
	if stream, ok := socket.(*Stream); ok {
		top = stream.layer
	}
	switch top := top.(type) {
	case *tls.Conn:
		r.poll = func(data []byte) (int, error) { return readDecrypted(top, data) }
	case *messages:
		r.webSocket = top
	case *net.TCPConn:
		r.poll = newPoll(top)
	}
	return r
}

// Read waits for at least one byte.
func (r *Reader) Read(data []byte) (count int, err error) {
	switch {
	case r.chunk != nil:
	case r.webSocket != nil:
		for r.chunk == nil && r.err == nil {
			r.readMessage()
		}
	case r.poll == nil && r.filled:
		r.readAhead(r.socket.Read)
	default:
		count, err = r.socket.Read(data)
		r.filled = count == len(data)
		return count, err
	}
	return r.ReadReady(data)
}

// ReadReady returns 0 if nothing has arrived. It may leave the end of the socket for Read to find.
func (r *Reader) ReadReady(data []byte) (count int, err error) {
	if r.poll != nil {
		return r.poll(data)
	}
	count = copy(data, r.unread)
	r.unread = r.unread[count:]
	if len(r.unread) > 0 {
		return count, nil
	}
	r.freeChunk()
	return count, r.err
}

// readMessage takes no chunk until a message has begun.
func (r *Reader) readMessage() {
	r.err = r.webSocket.await()
	if r.err == nil {
		r.readAhead(r.webSocket.readCurrent)
	}
}

func (r *Reader) readAhead(read func([]byte) (int, error)) {
	r.chunk, _ = chunkPool.Get().(*[chunkSize]byte)
	var count int
	count, r.err = read(r.chunk[:])
	r.unread = r.chunk[:count]
	r.filled = count == chunkSize
	if count == 0 {
		r.freeChunk()
	}
}

func (r *Reader) freeChunk() {
	if r.chunk != nil {
		chunkPool.Put(r.chunk)
		r.chunk = nil
		r.unread = nil
	}
}

// readDecrypted takes the records that TLS has read already. A missed read deadline does it no harm.
func readDecrypted(secure *tls.Conn, data []byte) (total int, err error) {
	_ = secure.SetReadDeadline(time.Unix(1, 0))
	defer func() { _ = secure.SetReadDeadline(time.Time{}) }()
	for total < len(data) && err == nil {
		var count int
		count, err = secure.Read(data[total:])
		total += count
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return total, nil
	}
	return total, err
}
