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
