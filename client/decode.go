package client

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/towline-mq/towline/internal/amqp"
	"github.com/towline-mq/towline/internal/message"
)

// malformedError is a fault in a message's own bytes, as opposed to their transfer.
type malformedError struct{ cause error }

func (e *malformedError) Error() string { return "the message is malformed: " + e.cause.Error() }

// sectionReader decodes a message as its bytes arrive. After readHeaders it is
// the reader of a text or binary body.
type sectionReader struct {
	payload io.Reader
	scratch []byte
	streams bool  // the body is text or bytes
	left    int64 // unread bytes of the current body section
	err     error // sticks; io.EOF once the whole message has come
}

// readHeaders fills delivery. It sets Body to r, or to a Text around r, if the
// body is bytes or text, and otherwise reads the message to its end.
func (r *sectionReader) readHeaders(delivery *Delivery) error {
	delivery.NonPersistent, delivery.Count = true, 1
	delivery.priority, delivery.Priority = message.DefaultPriority, &delivery.priority
	for {
		descriptor, code, err := r.nextSection()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		binary, text := code.Kind() == amqp.KindBinary, code.Kind() == amqp.KindString
		if descriptor == amqp.DescriptorData && binary || descriptor == amqp.DescriptorValue && (binary || text) {
			if delivery.Body = r; text {
				delivery.Body = Text{r}
			}
			r.streams = true
			r.left, err = r.readSize(code)
			return err
		}
		if err := r.readValue(code); err != nil {
			return err
		}
		if err := delivery.decodeSection(descriptor, r.scratch); err != nil {
			return &malformedError{err}
		}
	}
}

// Read joins the body's data sections. It reports io.EOF only when the last
// frame has come, so that a cut transfer never looks like a whole body.
func (r *sectionReader) Read(buffer []byte) (int, error) {
	for r.left == 0 && r.err == nil {
		var descriptor uint64
		var code amqp.Constructor
		switch descriptor, code, r.err = r.nextSection(); {
		case r.err != nil:
		case descriptor == amqp.DescriptorData && code.Kind() == amqp.KindBinary:
			r.left, r.err = r.readSize(code)
		case descriptor == amqp.DescriptorFooter:
			r.err = r.readValue(code)
		default:
			r.err = &malformedError{fmt.Errorf("section %#x follows the body", descriptor)}
		}
	}
	if r.err != nil {
		return 0, r.err
	}
	count, err := r.payload.Read(buffer[:min(int64(len(buffer)), r.left)])
	r.left -= int64(count)
	r.err = insideValue(err)
	return count, r.err
}

// readWholeBody replaces a streamed body by its contents.
func (d *Delivery) readWholeBody() error {
	if !d.sections.streams {
		return nil
	}
	_, text := d.Body.(Text)
	body, err := d.sections.readAll()
	if d.Body = body; text {
		d.Body = string(body)
	}
	return err
}

// readAll returns the body. The stated length is trusted only so far, since it may lie.
func (r *sectionReader) readAll() ([]byte, error) {
	if r.left > 1<<20 {
		return io.ReadAll(r)
	}
	body := make([]byte, r.left, r.left+1)
	if _, err := io.ReadFull(r, body); err != nil {
		return nil, err
	}
	count, err := r.Read(body[len(body):cap(body)])
	if errors.Is(err, io.EOF) {
		return body, nil
	}
	joined := bytes.NewBuffer(body[:len(body)+count])
	_, err = joined.ReadFrom(r)
	return joined.Bytes(), err
}

// insideValue interprets an error from a place where the message must not end.
func insideValue(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return &malformedError{amqp.ErrTruncated}
	}
	return err
}

// nextSection reads a section's descriptor and its value's constructor, which
// it leaves in scratch. At the end of the message it returns io.EOF.
func (r *sectionReader) nextSection() (descriptor uint64, code amqp.Constructor, err error) {
	r.scratch = append(r.scratch[:0], 0)
	if _, err = io.ReadFull(r.payload, r.scratch); err != nil {
		return 0, 0, err
	}
	if amqp.Constructor(r.scratch[0]).Kind() != amqp.KindDescribed {
		return 0, 0, &malformedError{errors.New("a section has no descriptor")}
	}
	if code, err = r.readCode(); err == nil {
		err = r.readValue(code)
	}
	if err != nil {
		return 0, 0, err
	}
	cursor := amqp.NewCursor(r.scratch)
	descriptor, r.scratch = cursor.Descriptor(), r.scratch[:0]
	code, err = r.readCode()
	return descriptor, code, err
}

// take appends count bytes to scratch, growing it only as they really arrive.
func (r *sectionReader) take(count int64) error {
	for count > 0 {
		start, step := len(r.scratch), int(min(count, 64<<10))
		r.scratch = slices.Grow(r.scratch, step)[:start+step]
		if _, err := io.ReadFull(r.payload, r.scratch[start:]); err != nil {
			return insideValue(err)
		}
		count -= int64(step)
	}
	return nil
}

func (r *sectionReader) readCode() (amqp.Constructor, error) {
	err := r.take(1)
	return amqp.Constructor(r.scratch[len(r.scratch)-1]), err
}

// readSize returns how many bytes follow a constructor and its size field, if it has one.
func (r *sectionReader) readSize(code amqp.Constructor) (size int64, err error) {
	width := code.Width()
	if !code.Sized() {
		return int64(width), nil
	}
	if err := r.take(int64(width)); err != nil {
		return 0, err
	}
	for _, digit := range r.scratch[len(r.scratch)-width:] {
		size = size<<8 | int64(digit)
	}
	return size, nil
}

// readValue appends to scratch the rest of a value whose constructor is code.
func (r *sectionReader) readValue(code amqp.Constructor) error {
	for values := 1; ; {
		size, err := r.readSize(code)
		if err == nil {
			err = r.take(size)
		}
		if code.Kind() == amqp.KindDescribed {
			values += 2
		}
		if values--; values == 0 || err != nil {
			return err
		}
		if code, err = r.readCode(); err != nil {
			return err
		}
	}
}

func (d *Delivery) decodeSection(descriptor uint64, encoded []byte) error {
	cursor := amqp.NewCursor(encoded)
	switch descriptor {
	case amqp.DescriptorHeader:
		fields := cursor.List()
		d.NonPersistent = !fields.Bool()
		if !fields.Null() {
			d.priority = min(int(fields.Ubyte()), message.MaxPriority)
		}
		d.TimeToLive = time.Duration(fields.Uint()) * time.Millisecond
		fields.Skip() // first-acquirer
		d.Count = int(fields.Uint()) + 1
		return fields.Err()
	case amqp.DescriptorProperties:
		return d.decodeStandardProperties(cursor.List())
	case amqp.DescriptorApplicationProperties:
		d.Properties, _ = fromWire(cursor.Value()).(map[string]any)
		d.OrderingGroup, d.DuplicateKey = d.liftProperty(orderingGroupProperty), d.liftProperty(duplicateKeyProperty)
	case amqp.DescriptorValue:
		d.Body = fromWire(cursor.Value())
	case amqp.DescriptorSequence:
		earlier, _ := d.Body.([]any)
		later, _ := fromWire(cursor.Value()).([]any)
		earlier = append(earlier, later...)
		d.Body = earlier
	case amqp.DescriptorData:
		if !cursor.Null() {
			return errors.New("a data section does not hold bytes")
		}
	case amqp.DescriptorDeliveryAnnotations, amqp.DescriptorMessageAnnotations, amqp.DescriptorFooter:
	default:
		return fmt.Errorf("unknown section %#x", descriptor)
	}
	return cursor.Err()
}

func (d *Delivery) decodeStandardProperties(fields amqp.Cursor) error {
	moment := func() time.Time {
		if stamp := fields.Long(); stamp != 0 {
			return amqp.Timestamp(stamp).Time()
		}
		return time.Time{}
	}
	d.ID = fromWire(fields.Value())
	fields.Skip() // user-id
	d.To, d.Subject, d.ReplyTo = fields.Text(), fields.Text(), fields.Text()
	d.CorrelationID, d.ContentType = fromWire(fields.Value()), fields.Text()
	fields.Skip() // content-encoding
	d.Expires, d.Timestamp = moment(), moment()
	d.Group, d.GroupSequence = fields.Text(), int32(fields.Uint())
	return fields.Err()
}

// liftProperty takes out a property that has a field of its own.
func (d *Delivery) liftProperty(name string) string {
	value, isText := d.Properties[name].(string)
	if isText {
		delete(d.Properties, name)
	}
	return value
}
