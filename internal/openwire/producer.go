package openwire

// DestinationOperation is what a DestinationInfo asks for.
type DestinationOperation uint8

const (
	AddDestination DestinationOperation = iota
	RemoveDestination
)

// ProducerInfo opens a producer.
type ProducerInfo struct {
	Header
	Producer      ProducerID
	Destination   Destination // zero for an anonymous producer
	DispatchAsync bool
	WindowSize    int32
}

func (*ProducerInfo) Type() Type { return TypeProducerInfo }

func (i *ProducerInfo) code(c *coder) {
	i.Header.code(c)
	c.producerID(&i.Producer)
	c.destination(&i.Destination)
	c.unusedPath()
	c.bool(&i.DispatchAsync)
	c.int32(&i.WindowSize)
}

// ProducerAck gives a producer back a part of its window.
type ProducerAck struct {
	Header
	Producer ProducerID
	Size     int32
}

func (*ProducerAck) Type() Type { return TypeProducerAck }

func (a *ProducerAck) code(c *coder) {
	a.Header.code(c)
	c.producerID(&a.Producer)
	c.int32(&a.Size)
}

// DestinationInfo adds or removes a destination. In an advisory it says that this has happened.
type DestinationInfo struct {
	Header
	Connection  ConnectionID
	Destination Destination
	Operation   DestinationOperation
	Timeout     int64
}

func (*DestinationInfo) Type() Type { return TypeDestinationInfo }

func (i *DestinationInfo) code(c *coder) {
	i.Header.code(c)
	c.connectionID(&i.Connection)
	c.destination(&i.Destination)
	c.uint8((*uint8)(&i.Operation))
	c.int64(&i.Timeout)
	c.unusedPath()
}
