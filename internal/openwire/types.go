package openwire

import "strconv"

// Type tells what a frame or an object is.
type Type uint8

const (
	TypeWireFormatInfo         Type = 1
	TypeBrokerInfo             Type = 2
	TypeConnectionInfo         Type = 3
	TypeSessionInfo            Type = 4
	TypeConsumerInfo           Type = 5
	TypeProducerInfo           Type = 6
	TypeTransactionInfo        Type = 7
	TypeDestinationInfo        Type = 8
	TypeRemoveSubscriptionInfo Type = 9
	TypeKeepAliveInfo          Type = 10
	TypeShutdownInfo           Type = 11
	TypeRemoveInfo             Type = 12
	TypeFlush                  Type = 15
	TypeConnectionError        Type = 16
	TypeConsumerControl        Type = 17
	TypeConnectionControl      Type = 18
	TypeProducerAck            Type = 19
	TypeMessagePull            Type = 20
	TypeMessageDispatch        Type = 21
	TypeMessageAck             Type = 22
	TypeBareMessage            Type = 23
	TypeBytesMessage           Type = 24
	TypeMapMessage             Type = 25
	TypeObjectMessage          Type = 26
	TypeStreamMessage          Type = 27
	TypeTextMessage            Type = 28
	TypeBlobMessage            Type = 29
	TypeResponse               Type = 30
	TypeExceptionResponse      Type = 31
	TypeDataArrayResponse      Type = 33
	TypeIntegerResponse        Type = 34
	TypeQueue                  Type = 100
	TypeTopic                  Type = 101
	TypeTemporaryQueue         Type = 102
	TypeTemporaryTopic         Type = 103
	TypeMessageID              Type = 110
	TypeLocalTransactionID     Type = 111
	TypeXATransactionID        Type = 112
	TypeConnectionID           Type = 120
	TypeSessionID              Type = 121
	TypeConsumerID             Type = 122
	TypeProducerID             Type = 123
	TypeBrokerID               Type = 124
)

// IsMessage reports whether the type is one of Message's.
func (t Type) IsMessage() bool { return t >= TypeBareMessage && t <= TypeBlobMessage }

// hasHeader reports whether the fields start with a Header. That holds for commands that this package lacks, too.
func (t Type) hasHeader() bool { return t > TypeWireFormatInfo && t < TypeQueue }

func (t Type) String() string {
	switch {
	case t.IsMessage():
		return "Message"
	case int(t) < len(commandTypes) && commandTypes[t].name != "":
		return commandTypes[t].name
	}
	return "type " + strconv.Itoa(int(t))
}

var commandTypes = [...]struct {
	name string
	make func() Command
}{
	TypeWireFormatInfo:         {"WireFormatInfo", func() Command { return new(WireFormatInfo) }},
	TypeBrokerInfo:             {"BrokerInfo", func() Command { return new(BrokerInfo) }},
	TypeConnectionInfo:         {"ConnectionInfo", func() Command { return new(ConnectionInfo) }},
	TypeSessionInfo:            {"SessionInfo", func() Command { return new(SessionInfo) }},
	TypeConsumerInfo:           {"ConsumerInfo", func() Command { return new(ConsumerInfo) }},
	TypeProducerInfo:           {"ProducerInfo", func() Command { return new(ProducerInfo) }},
	TypeTransactionInfo:        {"TransactionInfo", func() Command { return new(TransactionInfo) }},
	TypeDestinationInfo:        {"DestinationInfo", func() Command { return new(DestinationInfo) }},
	TypeRemoveSubscriptionInfo: {"RemoveSubscriptionInfo", func() Command { return new(RemoveSubscriptionInfo) }},
	TypeKeepAliveInfo:          {"KeepAliveInfo", func() Command { return new(KeepAliveInfo) }},
	TypeShutdownInfo:           {"ShutdownInfo", func() Command { return new(ShutdownInfo) }},
	TypeRemoveInfo:             {"RemoveInfo", func() Command { return new(RemoveInfo) }},
	TypeFlush:                  {"Flush", func() Command { return new(Flush) }},
	TypeConnectionError:        {"ConnectionError", func() Command { return new(ConnectionError) }},
	TypeConsumerControl:        {"ConsumerControl", func() Command { return new(ConsumerControl) }},
	TypeConnectionControl:      {"ConnectionControl", func() Command { return new(ConnectionControl) }},
	TypeProducerAck:            {"ProducerAck", func() Command { return new(ProducerAck) }},
	TypeMessagePull:            {"MessagePull", func() Command { return new(MessagePull) }},
	TypeMessageDispatch:        {"MessageDispatch", func() Command { return new(MessageDispatch) }},
	TypeMessageAck:             {"MessageAck", func() Command { return new(MessageAck) }},
	TypeResponse:               {"Response", func() Command { return new(Response) }},
	TypeExceptionResponse:      {"ExceptionResponse", func() Command { return new(ExceptionResponse) }},
	TypeDataArrayResponse:      {"DataArrayResponse", func() Command { return new(DataArrayResponse) }},
	TypeIntegerResponse:        {"IntegerResponse", func() Command { return new(IntegerResponse) }},
}

// newCommand returns nil for a type that is no known command.
func newCommand(t Type) Command {
	switch {
	case t.IsMessage():
		return &Message{Kind: t}
	case int(t) < len(commandTypes) && commandTypes[t].make != nil:
		return commandTypes[t].make()
	}
	return nil
}
