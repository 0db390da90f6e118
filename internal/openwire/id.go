package openwire

import "strconv"

// Destination is a queue or a topic, as a client names it.
type Destination struct {
	Kind Type // from TypeQueue to TypeTemporaryTopic, or 0 for none
	Name string
}

func (d Destination) IsZero() bool { return d.Kind == 0 }

func (d Destination) IsTopic() bool { return d.Kind == TypeTopic || d.Kind == TypeTemporaryTopic }

func (d Destination) IsTemporary() bool {
	return d.Kind == TypeTemporaryQueue || d.Kind == TypeTemporaryTopic
}

type (
	// ConnectionID is chosen by the client, and kept across a failover.
	ConnectionID string
	// BrokerID tells XA whether two connections lead to the same resource manager.
	BrokerID string
)

type SessionID struct {
	Connection ConnectionID
	Value      int64
}

type ConsumerID struct {
	Connection     ConnectionID
	Session, Value int64
}

func (id ConsumerID) SessionID() SessionID { return SessionID{id.Connection, id.Session} }

type ProducerID struct {
	Connection     ConnectionID
	Session, Value int64
}

func (id ProducerID) SessionID() SessionID { return SessionID{id.Connection, id.Session} }

// MessageID names a message. A client tells messages apart by Producer and Sequence alone. The id's text view
// is a field of Message, and is dropped from other commands.
type MessageID struct {
	Producer       ProducerID
	Sequence       int64
	BrokerSequence int64
}

// AppendTo appends the id as a client shows it in JMSMessageID, if it has no text view.
func (id MessageID) AppendTo(dst []byte) []byte {
	dst = append(dst, id.Producer.Connection...)
	for _, number := range [...]int64{id.Producer.Session, id.Producer.Value, id.Sequence} {
		dst = strconv.AppendInt(append(dst, ':'), number, 10)
	}
	return dst
}

// TransactionID names a local or an XA transaction. The fields of the other kind are zero.
type TransactionID struct {
	Kind Type // TypeLocalTransactionID, TypeXATransactionID, or 0 for none

	Connection ConnectionID
	Value      int64

	Format         int32
	Global, Branch string // binary
}

func (id TransactionID) IsZero() bool { return id.Kind == 0 }

func (id TransactionID) IsXA() bool { return id.Kind == TypeXATransactionID }

// kind codes the start of an object whose type is one of its fields.
func (c *coder) kind(field *Type, first, last Type) Type {
	kind := c.object(*field, first, last)
	if !c.writing() {
		*field = kind
	}
	return kind
}

func (c *coder) destination(d *Destination) {
	if c.kind(&d.Kind, TypeQueue, TypeTemporaryTopic) != 0 {
		c.name(&d.Name)
	}
}

func (c *coder) brokerID(id *BrokerID) {
	if c.objectOf(TypeBrokerID, *id != "") {
		c.string((*string)(id))
	}
}

func (c *coder) connectionID(id *ConnectionID) {
	if c.objectOf(TypeConnectionID, *id != "") {
		id.code(c)
	}
}

func (id *ConnectionID) code(c *coder) { c.name((*string)(id)) }

func (c *coder) sessionID(id *SessionID) {
	if c.objectOf(TypeSessionID, *id != SessionID{}) {
		id.code(c)
	}
}

func (id *SessionID) code(c *coder) {
	id.Connection.code(c)
	c.int64(&id.Value)
}

func (c *coder) consumerID(id *ConsumerID) {
	if c.objectOf(TypeConsumerID, *id != ConsumerID{}) {
		id.code(c)
	}
}

func (id *ConsumerID) code(c *coder) {
	id.Connection.code(c)
	c.int64(&id.Session)
	c.int64(&id.Value)
}

func (c *coder) producerID(id *ProducerID) {
	if c.objectOf(TypeProducerID, *id != ProducerID{}) {
		id.code(c)
	}
}

// code has the numbers in the opposite order to a ConsumerID's.
func (id *ProducerID) code(c *coder) {
	id.Connection.code(c)
	c.int64(&id.Value)
	c.int64(&id.Session)
}

// anyID codes the id of a connection, a session, a consumer or a producer.
func (c *coder) anyID(id *any) {
	if !c.writing() {
		*id = c.readAnyID()
		return
	}
	switch id := (*id).(type) {
	case ConnectionID:
		c.object(TypeConnectionID, 0, 0)
		id.code(c)
	case SessionID:
		c.object(TypeSessionID, 0, 0)
		id.code(c)
	case ConsumerID:
		c.object(TypeConsumerID, 0, 0)
		id.code(c)
	case ProducerID:
		c.object(TypeProducerID, 0, 0)
		id.code(c)
	default:
		c.null()
	}
}

func (c *coder) readAnyID() any {
	switch c.object(0, TypeConnectionID, TypeProducerID) {
	case TypeConnectionID:
		var id ConnectionID
		id.code(c)
		return id
	case TypeSessionID:
		var id SessionID
		id.code(c)
		return id
	case TypeConsumerID:
		var id ConsumerID
		id.code(c)
		return id
	case TypeProducerID:
		var id ProducerID
		id.code(c)
		return id
	}
	return nil
}

func (c *coder) messageID(id *MessageID, view *Text) {
	if c.objectOf(TypeMessageID, *view != nil || *id != MessageID{}) {
		c.text(view)
		c.producerID(&id.Producer)
		c.int64(&id.Sequence)
		c.int64(&id.BrokerSequence)
	}
}

func (c *coder) transactionID(id *TransactionID) {
	switch c.kind(&id.Kind, TypeLocalTransactionID, TypeXATransactionID) {
	case TypeLocalTransactionID:
		c.int64(&id.Value)
		c.connectionID(&id.Connection)
	case TypeXATransactionID:
		c.int32(&id.Format)
		c.binary(&id.Global)
		c.binary(&id.Branch)
	}
}

func (c *coder) transactionIDs(ids *[]TransactionID) {
	if !c.present(true) {
		return
	}
	count := uint16(min(len(*ids), MaxArray))
	c.uint16(&count)
	for i := 0; i < int(count) && c.err == nil; i++ {
		if c.writing() {
			c.transactionID(&(*ids)[i])
			continue
		}
		var id TransactionID
		c.transactionID(&id)
		if id.IsZero() {
			c.failType(0) // a null takes one byte here, and many in memory
		}
		*ids = append(*ids, id)
	}
}
