package openwire

// AckType is what a MessageAck says of its messages.
type AckType uint8

const (
	AckDelivered AckType = iota // read, and not finished
	AckPoison
	AckStandard
	AckRedelivered // the client will replay them itself
	AckIndividual
	AckUnmatched // only between brokers
	AckExpired
)

// ConsumerInfo opens a consumer or a browser.
type ConsumerInfo struct {
	Header
	Consumer             ConsumerID
	Browser              bool
	Destination          Destination
	Prefetch             int32
	PendingLimit         int32
	DispatchAsync        bool
	Selector             string
	ClientID             string
	SubscriptionName     string
	NoLocal              bool
	Exclusive            bool
	Retroactive          bool
	Priority             int8
	Network              bool // the consumer stands for another broker
	OptimizedAcknowledge bool
	NoRangeAcks          bool
}

func (*ConsumerInfo) Type() Type { return TypeConsumerInfo }

func (i *ConsumerInfo) code(c *coder) {
	i.Header.code(c)
	c.consumerID(&i.Consumer)
	c.bool(&i.Browser)
	c.destination(&i.Destination)
	c.int32(&i.Prefetch)
	c.int32(&i.PendingLimit)
	c.bool(&i.DispatchAsync)
	c.string(&i.Selector)
	c.string(&i.ClientID)
	c.string(&i.SubscriptionName)
	c.bool(&i.NoLocal)
	c.bool(&i.Exclusive)
	c.bool(&i.Retroactive)
	c.int8(&i.Priority)
	c.unusedPath()
	c.null() // predicate
	c.bool(&i.Network)
	c.bool(&i.OptimizedAcknowledge)
	c.bool(&i.NoRangeAcks)
	c.unusedPath()
}

// RemoveSubscriptionInfo deletes a durable subscription.
type RemoveSubscriptionInfo struct {
	Header
	Connection       ConnectionID
	SubscriptionName string
	ClientID         string
}

func (*RemoveSubscriptionInfo) Type() Type { return TypeRemoveSubscriptionInfo }

func (i *RemoveSubscriptionInfo) code(c *coder) {
	i.Header.code(c)
	c.connectionID(&i.Connection)
	c.string(&i.SubscriptionName)
	c.string(&i.ClientID)
}

// ConsumerControl closes a consumer, or changes its prefetch.
type ConsumerControl struct {
	Header
	Destination Destination
	Close       bool
	Consumer    ConsumerID
	Prefetch    int32
	Flush       bool
	Start       bool
	Stop        bool
}

func (*ConsumerControl) Type() Type { return TypeConsumerControl }

func (k *ConsumerControl) code(c *coder) {
	k.Header.code(c)
	c.destination(&k.Destination)
	c.bool(&k.Close)
	c.consumerID(&k.Consumer)
	c.int32(&k.Prefetch)
	c.bool(&k.Flush)
	c.bool(&k.Start)
	c.bool(&k.Stop)
}

// MessagePull asks for one message, for a consumer whose prefetch is 0.
type MessagePull struct {
	Header
	Consumer      ConsumerID
	Destination   Destination
	Timeout       int64 // milliseconds; 0 is for ever, and -1 is now
	CorrelationID string
	Message       MessageID
}

func (*MessagePull) Type() Type { return TypeMessagePull }

func (p *MessagePull) code(c *coder) {
	p.Header.code(c)
	c.consumerID(&p.Consumer)
	c.destination(&p.Destination)
	c.int64(&p.Timeout)
	c.string(&p.CorrelationID)
	c.messageID(&p.Message, new(Text))
}

// MessageDispatch gives a consumer a message.
type MessageDispatch struct {
	Header
	Consumer          ConsumerID
	Destination       Destination
	Message           *Message // nil ends a pull or a browse
	RedeliveryCounter int32
}

func (*MessageDispatch) Type() Type { return TypeMessageDispatch }

func (d *MessageDispatch) code(c *coder) {
	d.Header.code(c)
	c.consumerID(&d.Consumer)
	c.destination(&d.Destination)
	c.message(&d.Message)
	c.int32(&d.RedeliveryCounter)
}

// MessageAck covers the messages from First to Last, in the order of their dispatch.
type MessageAck struct {
	Header
	Destination Destination
	Transaction TransactionID
	Consumer    ConsumerID
	AckType     AckType
	First       MessageID // zero means the oldest
	Last        MessageID
	Count       int32
	PoisonCause Exception
}

func (*MessageAck) Type() Type { return TypeMessageAck }

func (a *MessageAck) code(c *coder) {
	a.Header.code(c)
	c.destination(&a.Destination)
	c.transactionID(&a.Transaction)
	c.consumerID(&a.Consumer)
	c.uint8((*uint8)(&a.AckType))
	c.messageID(&a.First, new(Text))
	c.messageID(&a.Last, new(Text))
	c.int32(&a.Count)
	c.exception(&a.PoisonCause)
}
