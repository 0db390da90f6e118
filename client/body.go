package client

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"slices"
	"strings"

	"github.com/towline-mq/towline/internal/amqp"
	"github.com/towline-mq/towline/internal/message"
)

const (
	// pieceSize is how much of a streamed body is read, and queued, at a time.
	pieceSize = 128 << 10
	// maxSection is the longest body that goes as one section. Some clients keep
	// only a message's last section, and none of those can hold a longer one.
	maxSection = math.MaxInt32
)

// bodyStream turns a reader into body sections. A section states its length
// first, so that is found out, by spooling if need be, before anything is sent.
type bodyStream struct {
	source       io.Reader
	text         bool
	sectionLimit int64
	measured     int64            // bytes still to come from source in sections of known length
	openEnded    bool             // source may go on past measured, in a section a piece
	sections     message.Splitter // frames the measured bytes
	checker      message.TextChecker
	spool        *os.File
}

// streamOf returns the reader of a body that is to be streamed, or nil.
func streamOf(body any) (source io.Reader, text bool) {
	switch body := body.(type) {
	case Text:
		if body.Reader == nil {
			return strings.NewReader(""), true
		}
		return body.Reader, true
	case io.Reader:
		return body, false
	case string:
		if len(body) > pieceSize {
			return strings.NewReader(body), true
		}
	case []byte:
		if len(body) > pieceSize {
			return bytes.NewReader(body), false
		}
	}
	return nil, false
}

// knownLength returns how many bytes source says are left, or -1.
func knownLength(source io.Reader) int64 {
	switch source := source.(type) {
	case interface{ Len() int }:
		return int64(source.Len())
	case interface {
		io.Seeker
		Stat() (fs.FileInfo, error)
	}:
		if info, err := source.Stat(); err == nil && info.Mode().IsRegular() {
			if offset, err := source.Seek(0, io.SeekCurrent); err == nil {
				return info.Size() - offset
			}
		}
	}
	return -1
}

// measure finds the body's length. A short body is measured by reading it, as
// the files of /proc and /sys state sizes that they do not have.
func (s *bodyStream) measure(ctx context.Context, spoolDirectory string) error {
	if s.measured = knownLength(s.source); s.measured <= pieceSize {
		var start bytes.Buffer
		start.Grow(int(max(s.measured, 0)) + bytes.MinRead)
		if _, err := start.ReadFrom(io.LimitReader(s.source, pieceSize)); err != nil {
			return readError(err)
		}
		if start.Len() < pieceSize {
			s.source, s.measured = &start, int64(start.Len())
		} else if err := s.spoolFrom(ctx, io.MultiReader(&start, s.source), spoolDirectory); err != nil {
			return err
		}
	}
	if s.text && s.measured > s.sectionLimit {
		return errors.New("a text body must be under 2 GiB; send it as bytes")
	}
	kind := message.BytesBody
	if s.text {
		kind = message.TextBody
	}
	s.sections = message.NewSplitter(kind, s.measured, s.sectionLimit)
	return nil
}

// spoolFrom copies source to a file until it ends, or outgrows one section.
func (s *bodyStream) spoolFrom(ctx context.Context, source io.Reader, directory string) (err error) {
	spoolError := func(err error) error { return fmt.Errorf("cannot spool a body of unknown length: %w", err) }
	if s.spool, err = os.CreateTemp(directory, "towline-spool-"); err != nil {
		return spoolError(err)
	}
	_ = os.Remove(s.spool.Name()) // where an open file can be removed, not even a crash leaves it behind
	piece := make([]byte, pieceSize)
	for s.measured, s.openEnded = 0, true; s.openEnded && s.measured <= s.sectionLimit; {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		count, ended, err := fill(source, piece)
		if err != nil {
			return err
		}
		if _, err := s.spool.Write(piece[:count]); err != nil {
			return spoolError(err)
		}
		s.measured, s.openEnded = s.measured+int64(count), !ended
	}
	if s.source = io.NewSectionReader(s.spool, 0, s.measured); s.openEnded {
		s.source = io.MultiReader(s.source, source)
	}
	return nil
}

func (s *bodyStream) close() {
	if s.spool != nil {
		_ = s.spool.Close()
		_ = os.Remove(s.spool.Name())
	}
}

func readError(err error) error { return fmt.Errorf("cannot read the body: %w", err) }

// fill is io.ReadFull, except that it tells the end of source from a source
// that fails with io.ErrUnexpectedEOF, as a cut download does.
func fill(source io.Reader, buffer []byte) (count int, ended bool, err error) {
	for count < len(buffer) {
		read, err := source.Read(buffer[count:])
		count += read
		if err == io.EOF {
			return count, true, nil
		} else if err != nil {
			return count, false, readError(err)
		}
	}
	return count, false, nil
}

// appendPiece appends the next piece of the encoded body, and reports whether it is the last.
func (s *bodyStream) appendPiece(buffer []byte) (extended []byte, last bool, err error) {
	if s.measured == 0 && s.openEnded {
		return s.appendOwnSection(buffer)
	}
	buffer, size := s.sections.Next(buffer, pieceSize)
	start := len(buffer)
	s.measured -= int64(size)
	// The last read asks for a byte too many, to see that the source really ends.
	last, asked := s.measured == 0 && !s.openEnded, size
	if last {
		asked++
	}
	buffer = grow(buffer, asked)
	count, _, err := fill(s.source, buffer[start:])
	switch {
	case err != nil:
		return nil, false, err
	case count != size:
		return nil, false, readError(errors.New("its length changed while it was being sent"))
	case s.text && !s.continuesText(buffer[start:start+size], last):
		return nil, false, fmt.Errorf("the body: %w", amqp.ErrText)
	}
	return buffer[:start+size], last, nil
}

// appendOwnSection appends a piece as a whole section, which needs no length in advance.
func (s *bodyStream) appendOwnSection(buffer []byte) (extended []byte, last bool, err error) {
	before := len(buffer)
	buffer = grow(message.AppendBodyStart(buffer, message.BytesBody, pieceSize), pieceSize)
	piece := buffer[len(buffer)-pieceSize:]
	count, ended, err := fill(s.source, piece)
	if count < pieceSize {
		// A shorter section's start is no longer, so writing it leaves the piece intact.
		buffer = message.AppendContent(buffer[:before], message.BytesBody, piece[:count])
	}
	return buffer, ended, err
}

func (s *bodyStream) continuesText(piece []byte, last bool) bool {
	return s.checker.Continues(piece) && (!last || s.checker.Complete())
}

func grow(buffer []byte, count int) []byte {
	return slices.Grow(buffer, count)[:len(buffer)+count]
}
