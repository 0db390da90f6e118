package openwire

// Decoder reads the frames of one connection. It reads the frequent commands without allocating, once it
// has seen their names. The zero value is ready for use.
type Decoder struct {
	names       names
	message     Message
	ack         MessageAck
	pull        MessagePull
	dispatch    MessageDispatch
	response    Response
	transaction TransactionInfo
}

// Decode reads one whole frame, with its prefix. An error is a *Fault.
//
// The command is valid until the next call, and its slices point into the frame. Its strings, ids and destinations
// may be kept.
func (d *Decoder) Decode(frame []byte) (Command, error) {
	if len(frame) <= PrefixSize || FrameSize(frame) > int64(len(frame)) {
		return nil, FaultOf(frame, ErrShort)
	}
	command := d.emptyCommand(Type(frame[PrefixSize]))
	if command == nil {
		return nil, FaultOf(frame, ErrType)
	}
	c := coder{data: frame[PrefixSize+1:], decoder: d}
	c.command(command)
	if len(c.data) > 0 || FrameSize(frame) < int64(len(frame)) {
		c.fail(ErrTrailing)
	}
	if c.err != nil {
		return nil, FaultOf(frame, c.err)
	}
	return command, nil
}

// Release lets go of the last frame.
func (d *Decoder) Release() { d.message = Message{} }

// Kept is how many bytes the decoder holds for the names that it has seen.
func (d *Decoder) Kept() int { return d.names.size }

func (d *Decoder) emptyCommand(kind Type) Command {
	if kind.IsMessage() {
		return d.messageAt(0, kind)
	}
	switch kind {
	case TypeMessageAck:
		return cleared(&d.ack)
	case TypeMessagePull:
		return cleared(&d.pull)
	case TypeMessageDispatch:
		return cleared(&d.dispatch)
	case TypeResponse:
		return cleared(&d.response)
	case TypeTransactionInfo:
		return cleared(&d.transaction)
	}
	return newCommand(kind)
}

// messageAt returns an empty message. Only the outermost of a frame can be the decoder's own.
func (d *Decoder) messageAt(depth int, kind Type) *Message {
	if depth > 0 {
		return &Message{Kind: kind}
	}
	d.message = Message{Kind: kind}
	return &d.message
}

func cleared[T any](v *T) *T {
	var zero T
	*v = zero
	return v
}

const (
	maxNamesSize = 8 << 10
	maxNameSize  = 512
	nameOverhead = 64 // of an entry in the map
)

// names holds recent strings, so that one which comes again is not allocated again. It starts afresh when it is full.
type names struct {
	known map[string]string
	size  int
}

func (n *names) intern(text []byte) string {
	if len(text) == 0 || len(text) > maxNameSize {
		return string(text)
	}
	if name, ok := n.known[string(text)]; ok {
		return name
	}
	if n.known == nil {
		n.known = make(map[string]string)
	}
	if n.size > maxNamesSize {
		clear(n.known)
		n.size = 0
	}
	name := string(text)
	n.known[name] = name
	n.size += len(name) + nameOverhead
	return name
}
