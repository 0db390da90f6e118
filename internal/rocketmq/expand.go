package rocketmq

import (
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
)

// maxZstdWindow bounds the memory that a body can make its decoder take. It allows for the levels up to 19.
const maxZstdWindow = 8 << 20

// Expander reads a compressed body. It takes a few MiB at most, however far that expands.
type Expander struct {
	codec Codec
	// Only the codec's own is set.
	zlib io.ReadCloser
	lz4  *lz4.Reader
	zstd *zstd.Decoder
	// source hides the type of the caller's reader, on which zstd would expand all at once.
	source source
	reader io.Reader
	err    error
}

type source struct{ io.Reader }

var expanders [Zlib + 1]sync.Pool

// Expand opens a body of any codec but Plain. The result must be closed.
func Expand(codec Codec, compressed io.Reader) *Expander {
	e, _ := expanders[codec].Get().(*Expander)
	if e == nil {
		e = &Expander{codec: codec}
	}
	e.source = source{compressed}
	switch codec {
	case LZ4:
		e.openLZ4()
	case Zstd:
		e.err = e.openZstd()
	default:
		e.err = e.openZlib(compressed)
	}
	return e
}

func (e *Expander) openLZ4() {
	if e.lz4 == nil {
		e.lz4 = lz4.NewReader(nil)
	}
	e.lz4.Reset(&e.source)
	e.reader = e.lz4
}

func (e *Expander) openZstd() (err error) {
	if e.zstd == nil {
		e.zstd, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(true), zstd.WithDecoderMaxWindow(maxZstdWindow))
		if err != nil {
			return err
		}
	}
	e.reader = e.zstd
	return e.zstd.Reset(&e.source)
}

func (e *Expander) openZlib(compressed io.Reader) (err error) {
	if used, resets := e.zlib.(zlib.Resetter); resets {
		err = used.Reset(compressed, nil)
	} else {
		e.zlib, err = zlib.NewReader(compressed)
	}
	e.reader = e.zlib
	return err
}

// Read returns io.EOF only at the end of a whole and sound body.
func (e *Expander) Read(room []byte) (count int, err error) {
	if e.err == nil {
		count, e.err = e.reader.Read(room)
		if errors.Is(e.err, io.EOF) {
			e.err = nil
			return count, io.EOF
		}
	}
	if e.err != nil {
		return count, fmt.Errorf("the body is marked as compressed, and cannot be expanded: %v", e.err) //nolint:errorlint // It must not pass for io.EOF.
	}
	return count, nil
}

// Close lets another body use the memory.
func (e *Expander) Close() {
	e.source = source{}
	if e.err == nil {
		expanders[e.codec].Put(e)
	}
}
