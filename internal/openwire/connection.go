package openwire

// BrokerInfo follows the broker's WireFormatInfo.
type BrokerInfo struct {
	Header
	Broker        BrokerID
	URL           string
	Name          string
	FaultTolerant bool
	Network       bool // the sender is a broker that wants to join a network
	UploadURL     string
}

func (*BrokerInfo) Type() Type { return TypeBrokerInfo }

func (i *BrokerInfo) code(c *coder) {
	i.Header.code(c)
	c.brokerID(&i.Broker)
	c.string(&i.URL)
	c.unusedPath() // peers
	c.string(&i.Name)
	c.unused(2) // slave, master
	c.bool(&i.FaultTolerant)
	c.unused(1) // duplex
	c.bool(&i.Network)
	c.unused(8) // connection id
	c.string(&i.UploadURL)
	c.unusedString() // network properties
}

// ConnectionInfo logs a client in.
type ConnectionInfo struct {
	Header
	Connection        ConnectionID
	ClientID          string
	Password          string
	User              string
	Manageable        bool
	ClientMaster      bool
	FaultTolerant     bool
	FailoverReconnect bool
	ClientIP          string
}

func (*ConnectionInfo) Type() Type { return TypeConnectionInfo }

func (i *ConnectionInfo) code(c *coder) {
	i.Header.code(c)
	c.connectionID(&i.Connection)
	c.string(&i.ClientID)
	c.string(&i.Password)
	c.string(&i.User)
	c.unusedPath()
	c.unused(1) // master connector
	c.bool(&i.Manageable)
	c.bool(&i.ClientMaster)
	c.bool(&i.FaultTolerant)
	c.bool(&i.FailoverReconnect)
	c.string(&i.ClientIP)
}

// SessionInfo opens a session.
type SessionInfo struct {
	Header
	Session SessionID
}

func (*SessionInfo) Type() Type { return TypeSessionInfo }

func (i *SessionInfo) code(c *coder) {
	i.Header.code(c)
	c.sessionID(&i.Session)
}

// RemoveInfo closes something, with all that it contains.
type RemoveInfo struct {
	Header
	Object        any   // a ConnectionID, SessionID, ConsumerID or ProducerID
	LastDelivered int64 // a BrokerSequence; -1 is none, and -2 unknown
}

func (*RemoveInfo) Type() Type { return TypeRemoveInfo }

func (i *RemoveInfo) code(c *coder) {
	i.Header.code(c)
	c.anyID(&i.Object)
	c.int64(&i.LastDelivered)
}

// KeepAliveInfo shows that a silent peer is there.
type KeepAliveInfo struct{ Header }

func (*KeepAliveInfo) Type() Type { return TypeKeepAliveInfo }

// ShutdownInfo is the last command of a connection.
type ShutdownInfo struct{ Header }

func (*ShutdownInfo) Type() Type { return TypeShutdownInfo }

// Flush asks for nothing but its response.
type Flush struct{ Header }

func (*Flush) Type() Type { return TypeFlush }

// ConnectionError reports a failure for which no response was asked.
type ConnectionError struct {
	Header
	Exception  Exception
	Connection ConnectionID
}

func (*ConnectionError) Type() Type { return TypeConnectionError }

func (e *ConnectionError) code(c *coder) {
	e.Header.code(c)
	c.exception(&e.Exception)
	c.connectionID(&e.Connection)
}

// ConnectionControl tells a client of the brokers that it can use, or a broker that its client fails over.
type ConnectionControl struct {
	Header
	Close            bool
	Exit             bool
	FaultTolerant    bool
	Resume           bool
	Suspend          bool
	ConnectedBrokers string // URLs, separated by commas
	ReconnectTo      string
	Rebalance        bool
	Token            []byte
}

func (*ConnectionControl) Type() Type { return TypeConnectionControl }

func (k *ConnectionControl) code(c *coder) {
	k.Header.code(c)
	c.bool(&k.Close)
	c.bool(&k.Exit)
	c.bool(&k.FaultTolerant)
	c.bool(&k.Resume)
	c.bool(&k.Suspend)
	c.string(&k.ConnectedBrokers)
	c.string(&k.ReconnectTo)
	c.bool(&k.Rebalance)
	c.bytes(&k.Token)
}
