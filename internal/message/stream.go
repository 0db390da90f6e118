package message

import (
	"errors"
	"fmt"
	"io"

	"github.com/towline-mq/towline/internal/amqp"
)

// maxPeek is the most that a stream shows at once.
const maxPeek = 4 << 10

// stream reads encoded values from bytes in memory and then from a blob. It knows its size, so a value
// that claims more bytes than there are fails before any of it is read.
//
// The first fault sticks, and later reads return zero.
type stream struct {
	window       []byte     // the next bytes
	blob         BlobReader // what follows the window; nil if nothing does
	buffer       []byte     // holds the window once the blob is being read
	offset, size int64
	err          error
}

func (s *stream) left() int64 { return s.size - s.offset }

func (s *stream) fail(err error) {
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF // the blob is shorter than its size
	}
	if s.err == nil {
		s.err = err
	}
}

func (s *stream) failMalformed(cause error) {
	s.fail(fmt.Errorf("%w: at byte %d of the body: %w", ErrMalformed, s.offset, cause))
}

// has reports whether count more bytes can be read, and fails the stream if they are not there.
func (s *stream) has(count int64) bool {
	if s.err == nil && count > s.left() {
		s.failMalformed(amqp.ErrTruncated)
	}
	return s.err == nil
}

// peek shows the next count bytes, at most maxPeek, until the next peek.
func (s *stream) peek(count int) []byte {
	if s.has(int64(count)) && len(s.window) < count {
		s.fill(count)
	}
	if s.err != nil {
		return make([]byte, count)
	}
	return s.window[:count]
}

func (s *stream) fill(count int) {
	if s.buffer == nil {
		s.buffer = make([]byte, maxPeek)
	}
	kept := copy(s.buffer, s.window)
	read, err := io.ReadAtLeast(s.blob, s.buffer[kept:], count-kept)
	s.window = s.buffer[:kept+read]
	s.fail(err)
}

func (s *stream) take(count int) []byte {
	data := s.peek(count)
	s.skip(int64(count))
	return data
}

func (s *stream) skip(count int64) {
	if !s.has(count) {
		return
	}
	s.offset += count
	buffered := min(count, int64(len(s.window)))
	s.window = s.window[buffered:]
	if count > buffered && s.left() > 0 {
		s.fail(s.blob.Skip(count - buffered))
	}
}

// read fills a part of target, which is no longer than what is left. A blob's bytes go straight there.
func (s *stream) read(target []byte) (count int) {
	if len(s.window) > 0 {
		count = copy(target, s.window)
		s.window = s.window[count:]
	} else {
		var err error
		count, err = io.ReadAtLeast(s.blob, target, min(len(target), 1))
		s.fail(err)
	}
	s.offset += int64(count)
	return count
}

func (s *stream) number(width int) (number int64) {
	for _, digit := range s.take(width) {
		number = number<<8 | int64(digit)
	}
	return number
}

// nextConstructor reads a constructor, which may be that of a described value.
func (s *stream) nextConstructor() amqp.Constructor {
	constructor := amqp.Constructor(s.take(1)[0])
	if constructor.Kind() == amqp.KindInvalid {
		s.failMalformed(amqp.ErrConstructor)
	}
	return constructor
}

// valueConstructor passes a value's descriptors, and reads the constructor of what they describe.
func (s *stream) valueConstructor() amqp.Constructor {
	constructor := s.nextConstructor()
	for constructor.Kind() == amqp.KindDescribed && s.err == nil {
		s.skipValue()
		constructor = s.nextConstructor()
	}
	return constructor
}

// dataSize reads the size field behind a constructor, if it has one, and returns the length of the data.
func (s *stream) dataSize(constructor amqp.Constructor) int64 {
	size := int64(constructor.Width())
	if constructor.Sized() {
		size = s.number(constructor.Width())
	}
	if !s.has(size) {
		return 0
	}
	return size
}

// skipValue needs no stack, since a described value only adds one to the values still to pass.
func (s *stream) skipValue() {
	for values := int64(1); values > 0 && s.err == nil; values-- {
		constructor := s.nextConstructor()
		if constructor.Kind() == amqp.KindDescribed {
			values += 2
		} else {
			s.skip(s.dataSize(constructor))
		}
	}
}

// nextSection reads the descriptor of the next section that is not a footer, and shows the kind of its
// value. It returns noSection at the end and after a fault.
func (s *stream) nextSection() (section, amqp.Kind) {
	for s.left() > 0 && s.err == nil {
		cursor := amqp.NewCursor(s.peek(int(min(s.left(), maxDescriptorSize))))
		descriptor := cursor.Descriptor()
		if descriptor < amqp.DescriptorData || descriptor > amqp.DescriptorFooter {
			s.failMalformed(errors.New("no body section starts there"))
			break
		}
		s.skip(int64(cursor.Offset()))
		found := section(descriptor - amqp.DescriptorHeader)
		kind := amqp.Constructor(s.peek(1)[0]).Kind()
		switch {
		case s.err != nil:
		case !found.holds(kind):
			s.failMalformed(amqp.ErrType)
		case found == footerSection:
			s.skipValue()
		default:
			return found, kind
		}
	}
	return noSection, amqp.KindInvalid
}

// seekSection passes sections until one has the wanted type and kind of value. It then reads that value's
// constructor, and reports whether there was one.
func (s *stream) seekSection(wanted section, wantedKind amqp.Kind) (amqp.Constructor, bool) {
	for {
		found, kind := s.nextSection()
		switch {
		case found == noSection:
			return 0, false
		case found == wanted && kind == wantedKind:
			return s.nextConstructor(), true
		}
		s.skipValue()
	}
}

func (s *stream) close() error {
	if s.blob == nil {
		return nil
	}
	return s.blob.Close()
}
