package transcode

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"math"

	"github.com/klauspost/compress/zlib"

	"github.com/towline-mq/towline/internal/openwire"
	"github.com/towline-mq/towline/internal/pool"
)

// maxContent is the most that a Java array holds, and so the most that a client can have compressed.
const maxContent = math.MaxInt32

var errTooLarge = errors.New("the body is too large")

// inflater is the room for inflating one content. It is pooled, since zlib's window is large.
type inflater struct {
	source *bufio.Reader
	zlib   io.ReadCloser
	piece  []byte
}

// inflaters lends slices of one, and leaves them uncleared so that their room is used again.
var inflaters pool.Slices[inflater]

// inflate converts a compressed content, and calls flush after each piece. It gives up with errTooLarge as soon
// as the body is known to be above limit.
func (e *encoder) inflate(out []byte, kind openwire.Type, content io.Reader, limit int64, flush func() error) error {
	lent := inflaters.Get(1)[:1]
	defer inflaters.Put(lent)
	in := &lent[0]
	plain, size, err := in.open(kind, content)
	defer in.source.Reset(nil)
	switch {
	case err != nil:
		return err
	case size > limit:
		return errTooLarge
	}
	e.begin(out, kind, size)
	return e.copyFrom(plain, in.piece, int64(len(out))+limit, flush)
}

// open returns the inflated content, and its size or unknown. Only bytes state a size, and padding may follow them.
func (in *inflater) open(kind openwire.Type, content io.Reader) (plain io.Reader, size int64, err error) {
	if in.source == nil {
		in.source = bufio.NewReader(nil)
		in.piece = make([]byte, pieceSize)
	}
	in.source.Reset(content)
	size = unknown
	if kind == openwire.TypeBytesMessage {
		if _, err := io.ReadFull(in.source, in.piece[:4]); err != nil {
			return nil, 0, err
		}
		size = int64(binary.BigEndian.Uint32(in.piece))
	}
	if resetter, ok := in.zlib.(zlib.Resetter); ok {
		err = resetter.Reset(in.source, nil)
	} else {
		in.zlib, err = zlib.NewReader(in.source)
	}
	if size == unknown {
		return in.zlib, size, err
	}
	return io.LimitReader(in.zlib, size), size, err
}

// pieceSize is how much of a content is converted at a time.
const pieceSize = 32 << 10

// copyFrom converts all that a reader has, through the given room. The output may go up to the offset end.
func (e *encoder) copyFrom(plain io.Reader, room []byte, end int64, flush func() error) error {
	var total int64
	for kept, last := 0, false; !last; {
		count, err := plain.Read(room[kept:])
		last = err == io.EOF //nolint:errorlint // A wrapped one is a fault.
		if err != nil && !last {
			return err
		}
		total += int64(count)
		piece := room[:kept+count]
		used, err := e.write(piece, last)
		switch {
		case err != nil:
			return err
		case e.offset() > end, total > maxContent:
			return errTooLarge
		}
		kept = copy(room, piece[used:])
		if err := flush(); err != nil {
			return err
		}
	}
	return nil
}
