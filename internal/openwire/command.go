package openwire

// Command is a pointer to one of this package's command structs.
type Command interface {
	Type() Type
	CommandHeader() *Header
}

// Header starts every command but WireFormatInfo.
type Header struct {
	CommandID        int32
	ResponseRequired bool
}

func (h *Header) CommandHeader() *Header { return h }

func (h *Header) code(c *coder) {
	c.int32(&h.CommandID)
	c.bool(&h.ResponseRequired)
}

// command codes a command's fields, and returns its type. A call through the interface would move
// the coder and the command to the heap.
func (c *coder) command(command Command) Type {
	switch command := command.(type) {
	case *WireFormatInfo:
		command.code(c)
		return command.Type()
	case *Message:
		command.code(c)
		return command.Type()
	case *BrokerInfo:
		command.code(c)
		return command.Type()
	case *ConnectionInfo:
		command.code(c)
		return command.Type()
	case *SessionInfo:
		command.code(c)
		return command.Type()
	case *RemoveInfo:
		command.code(c)
		return command.Type()
	case *KeepAliveInfo:
		command.code(c)
		return command.Type()
	case *ShutdownInfo:
		command.code(c)
		return command.Type()
	case *Flush:
		command.code(c)
		return command.Type()
	case *ConnectionError:
		command.code(c)
		return command.Type()
	case *ConnectionControl:
		command.code(c)
		return command.Type()
	case *ProducerInfo:
		command.code(c)
		return command.Type()
	case *ProducerAck:
		command.code(c)
		return command.Type()
	case *DestinationInfo:
		command.code(c)
		return command.Type()
	case *ConsumerInfo:
		command.code(c)
		return command.Type()
	case *RemoveSubscriptionInfo:
		command.code(c)
		return command.Type()
	case *ConsumerControl:
		command.code(c)
		return command.Type()
	case *MessagePull:
		command.code(c)
		return command.Type()
	case *MessageDispatch:
		command.code(c)
		return command.Type()
	case *MessageAck:
		command.code(c)
		return command.Type()
	case *TransactionInfo:
		command.code(c)
		return command.Type()
	case *Response:
		command.code(c)
		return command.Type()
	case *ExceptionResponse:
		command.code(c)
		return command.Type()
	case *DataArrayResponse:
		command.code(c)
		return command.Type()
	case *IntegerResponse:
		command.code(c)
		return command.Type()
	}
	panic("openwire: a command of another package")
}

// nestedCommand codes a command that is a field of another.
func (c *coder) nestedCommand(command *Command) {
	if !c.present(*command != nil) {
		return
	}
	if c.writing() {
		c.writeCommand(*command)
		return
	}
	var kind Type
	c.uint8((*uint8)(&kind))
	*command = newCommand(kind)
	switch {
	case *command == nil:
		c.failType(kind)
	case c.depth == maxCommandDepth:
		c.fail(ErrDepth)
	default:
		c.depth++
		c.command(*command)
		c.depth--
	}
}

func (c *coder) writeCommand(command Command) {
	at := len(c.data)
	c.data = append(c.data, 0)
	kind := c.command(command)
	c.data[at] = byte(kind)
}
