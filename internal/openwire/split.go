package openwire

import "encoding/binary"

// NullContent is the size of a content that is null.
const NullContent = -1

// AppendDispatchStart appends a dispatch's frame up to the bytes of its message's content, which the caller
// supplies in place of Content. AppendDispatchEnd appends what follows them, and SetFrameSize completes the frame.
func AppendDispatchStart(dst []byte, d *MessageDispatch, contentSize int32) []byte {
	c := coder{data: append(dst, 0, 0, 0, 0, byte(TypeMessageDispatch))}
	d.Header.code(&c)
	c.consumerID(&d.Consumer)
	c.destination(&d.Destination)
	c.objectOf(d.Message.Kind, true)
	d.Message.codeBeforeContent(&c)
	if c.present(contentSize != NullContent) {
		c.int32(&contentSize)
	}
	return c.data
}

// AppendDispatchEnd appends the part of a dispatch's frame behind its message's content.
func AppendDispatchEnd(dst []byte, d *MessageDispatch) []byte {
	c := coder{data: dst}
	d.Message.codeAfterContent(&c)
	c.int32(&d.RedeliveryCounter)
	return c.data
}

// SetFrameSize fills in the prefix of a frame that has this size with it.
func SetFrameSize(start []byte, size int64) {
	binary.BigEndian.PutUint32(start, uint32(size-PrefixSize))
}

// DecodeStart reads the first bytes of a message's frame, up to those of its content. It returns how many that
// is, and the content's size or NullContent. The error, a *Fault, wraps ErrShort if more bytes are needed. The message is as Decode's.
func (d *Decoder) DecodeStart(data []byte) (m *Message, used int, contentSize int32, err error) {
	if len(data) <= PrefixSize {
		return nil, 0, 0, FaultOf(data, ErrShort)
	}
	m = d.messageAt(0, Type(data[PrefixSize]))
	if !m.Kind.IsMessage() {
		return nil, 0, 0, FaultOf(data, ErrType)
	}
	c := coder{data: data[PrefixSize+1:], decoder: d}
	m.codeBeforeContent(&c)
	contentSize = NullContent
	if c.present(false) {
		c.int32(&contentSize)
	}
	if c.err != nil {
		return nil, 0, 0, FaultOf(data, c.err)
	}
	return m, len(data) - len(c.data), contentSize, nil
}

// DecodeAround reads a message from what DecodeStart used, and all that follows the content. It has no Content.
func (d *Decoder) DecodeAround(start, end []byte) (*Message, error) {
	m, _, _, err := d.DecodeStart(start)
	if err != nil {
		return nil, err
	}
	c := coder{data: end, decoder: d}
	m.codeAfterContent(&c)
	if len(c.data) > 0 {
		c.fail(ErrTrailing)
	}
	if c.err != nil {
		return nil, FaultOf(start, c.err)
	}
	return m, nil
}

// PropertiesStartSize is how much of what follows a message's content tells the size of its properties.
const PropertiesStartSize = 5

// PropertiesSize returns that size, from at least so many bytes.
func PropertiesSize(end []byte) int {
	if end[0] == 0 {
		return 0
	}
	return int(int32(binary.BigEndian.Uint32(end[1:])))
}
