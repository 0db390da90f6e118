package openwire

// Message is a message of any kind, as it is sent or inside a dispatch.
type Message struct {
	Header
	Kind                Type // from TypeBareMessage to TypeBlobMessage
	Producer            ProducerID
	Destination         Destination
	Transaction         TransactionID
	OriginalDestination Destination
	ID                  MessageID
	TextView            Text // if set, a client shows this as JMSMessageID
	OriginalTransaction TransactionID
	GroupID             Text
	GroupSequence       int32
	CorrelationID       Text
	Persistent          bool
	Expiration          int64 // Unix milliseconds, or 0
	Priority            int8
	ReplyTo             Destination
	Timestamp           int64 // Unix milliseconds, or 0
	JMSType             Text

	Content []byte // nil is null

	Properties            []byte  // a primitive map, or nil
	DataStructure         Command // what an advisory announces
	TargetConsumer        ConsumerID
	Compressed            bool
	RedeliveryCounter     int32
	UserID                Text
	BrokerInTime          int64
	BrokerOutTime         int64
	GroupFirstForConsumer bool

	BlobURL, BlobMimeType Text
}

// windowOverhead is what a client counts for a message beside its content and properties.
const windowOverhead = 1024

func (m *Message) Type() Type { return m.Kind }

// WindowSize is how much of its producer's window the message takes.
func (m *Message) WindowSize() int32 { return WindowSize(len(m.Content), len(m.Properties)) }

// WindowSize is that of a message whose content and properties have these sizes.
func WindowSize(content, properties int) int32 { return int32(windowOverhead + content + properties) }

func (m *Message) code(c *coder) {
	m.codeBeforeContent(c)
	c.bytes(&m.Content)
	m.codeAfterContent(c)
}

func (m *Message) codeBeforeContent(c *coder) {
	m.Header.code(c)
	c.producerID(&m.Producer)
	c.destination(&m.Destination)
	c.transactionID(&m.Transaction)
	c.destination(&m.OriginalDestination)
	c.messageID(&m.ID, &m.TextView)
	c.transactionID(&m.OriginalTransaction)
	c.text(&m.GroupID)
	c.int32(&m.GroupSequence)
	c.text(&m.CorrelationID)
	c.bool(&m.Persistent)
	c.int64(&m.Expiration)
	c.int8(&m.Priority)
	c.destination(&m.ReplyTo)
	c.int64(&m.Timestamp)
	c.text(&m.JMSType)
}

func (m *Message) codeAfterContent(c *coder) {
	c.bytes(&m.Properties)
	c.nestedCommand(&m.DataStructure)
	c.consumerID(&m.TargetConsumer)
	c.bool(&m.Compressed)
	c.int32(&m.RedeliveryCounter)
	c.unusedPath()
	c.unused(8) // arrival
	c.text(&m.UserID)
	c.unused(2)    // received by a bridge, droppable
	c.unusedPath() // cluster
	c.int64(&m.BrokerInTime)
	c.int64(&m.BrokerOutTime)
	c.bool(&m.GroupFirstForConsumer)
	if m.Kind == TypeBlobMessage {
		c.text(&m.BlobURL)
		c.text(&m.BlobMimeType)
		c.unused(1) // deleted by the broker
	}
}

// message codes the message of a dispatch.
func (c *coder) message(m **Message) {
	var kind Type
	if *m != nil {
		kind = (*m).Kind
	}
	kind = c.object(kind, TypeBareMessage, TypeBlobMessage)
	if kind == 0 {
		return
	}
	if !c.writing() {
		*m = c.decoder.messageAt(c.depth, kind)
	}
	(*m).code(c)
}
