package amqp

import "math"

// Role is one side of a link.
type Role bool

// The roles.
const (
	Sender   Role = false
	Receiver Role = true
)

// String returns "sender" or "receiver".
func (r Role) String() string {
	if r == Sender {
		return "sender"
	}
	return "receiver"
}

// SenderSettleMode says whether a link's deliveries are settled when they are sent.
type SenderSettleMode uint8

// The sender's settle modes. An absent one is read as SendMixed.
const (
	SendUnsettled SenderSettleMode = iota
	SendSettled
	SendMixed
)

// ReceiverSettleMode says whether the receiver settles at once, or only after the sender has.
type ReceiverSettleMode uint8

// The receiver's settle modes.
const (
	ReceiveFirst ReceiverSettleMode = iota
	ReceiveSecond
)

// Open starts a connection.
type Open struct {
	ContainerID         string
	Hostname            string
	MaxFrameSize        uint32
	ChannelMax          uint16
	IdleTimeoutMillis   uint32
	OutgoingLocales     []Symbol
	IncomingLocales     []Symbol
	OfferedCapabilities []Symbol
	DesiredCapabilities []Symbol
	Properties          Fields
}

func (o *Open) append(b []byte) ([]byte, error) {
	var w fieldWriter
	w.begin(b, DescriptorOpen)
	w.putChecked(AppendString(w.b, o.ContainerID), checkText(o.ContainerID))
	w.string(o.Hostname)
	w.uint(o.MaxFrameSize)
	w.put(AppendUshort(w.b, o.ChannelMax))
	w.uintIf(o.IdleTimeoutMillis != 0, o.IdleTimeoutMillis)
	w.symbols(o.OutgoingLocales)
	w.symbols(o.IncomingLocales)
	w.symbols(o.OfferedCapabilities)
	w.symbols(o.DesiredCapabilities)
	w.fields(o.Properties)
	return w.end(), w.err
}

func (o *Open) decode(list *Cursor) {
	o.ContainerID, o.Hostname = list.require().Text(), list.Text()
	o.MaxFrameSize, o.ChannelMax = list.uintOr(math.MaxUint32), math.MaxUint16
	if !list.Null() {
		o.ChannelMax = list.Ushort()
	}
	o.IdleTimeoutMillis = list.Uint()
	o.OutgoingLocales, o.IncomingLocales = list.symbols(), list.symbols()
	o.OfferedCapabilities, o.DesiredCapabilities, o.Properties = list.symbols(), list.symbols(), list.fields()
}

// Begin starts a session.
type Begin struct {
	RemoteChannel       uint16
	HasRemoteChannel    bool // set in an answer
	NextOutgoingID      uint32
	IncomingWindow      uint32
	OutgoingWindow      uint32
	HandleMax           uint32
	OfferedCapabilities []Symbol
	DesiredCapabilities []Symbol
	Properties          Fields
}

func (p *Begin) append(b []byte) ([]byte, error) {
	var w fieldWriter
	w.begin(b, DescriptorBegin)
	if p.HasRemoteChannel {
		w.put(AppendUshort(w.b, p.RemoteChannel))
	} else {
		w.null()
	}
	w.uint(p.NextOutgoingID)
	w.uint(p.IncomingWindow)
	w.uint(p.OutgoingWindow)
	w.uint(p.HandleMax)
	w.symbols(p.OfferedCapabilities)
	w.symbols(p.DesiredCapabilities)
	w.fields(p.Properties)
	return w.end(), w.err
}

func (p *Begin) decode(list *Cursor) {
	if !list.Null() {
		p.RemoteChannel, p.HasRemoteChannel = list.Ushort(), true
	}
	p.NextOutgoingID = list.require().Uint()
	p.IncomingWindow, p.OutgoingWindow = list.require().Uint(), list.require().Uint()
	p.HandleMax = list.uintOr(math.MaxUint32)
	p.OfferedCapabilities, p.DesiredCapabilities, p.Properties = list.symbols(), list.symbols(), list.fields()
}

// Attach starts a link.
type Attach struct {
	Name                 string
	Handle               uint32
	Role                 Role // of the side that sends this frame
	SenderSettleMode     SenderSettleMode
	ReceiverSettleMode   ReceiverSettleMode
	Source               *Source
	Target               *Target
	Coordinator          *Coordinator // in place of Target
	Unsettled            Map
	IncompleteUnsettled  bool
	InitialDeliveryCount uint32 // of a sender
	MaxMessageSize       uint64 // zero for no limit
	OfferedCapabilities  []Symbol
	DesiredCapabilities  []Symbol
	Properties           Fields
}

// Refused reports whether an answer lacks the answering side's own terminus. A detach with the reason follows.
func (a *Attach) Refused() bool {
	if a.Role == Sender {
		return a.Source == nil
	}
	return a.Target == nil && a.Coordinator == nil
}

func (a *Attach) append(b []byte) ([]byte, error) {
	var w fieldWriter
	w.begin(b, DescriptorAttach)
	w.putChecked(AppendString(w.b, a.Name), checkText(a.Name))
	w.uint(a.Handle)
	w.put(AppendBool(w.b, bool(a.Role)))
	w.put(AppendUbyte(w.b, uint8(a.SenderSettleMode)))
	w.put(AppendUbyte(w.b, uint8(a.ReceiverSettleMode)))
	if a.Source != nil {
		w.putChecked(a.Source.append(w.b))
	} else {
		w.null()
	}
	switch {
	case a.Coordinator != nil:
		w.put(a.Coordinator.append(w.b))
	case a.Target != nil:
		w.putChecked(a.Target.append(w.b))
	default:
		w.null()
	}
	if a.Unsettled != nil {
		w.putChecked(AppendValue(w.b, a.Unsettled))
	} else {
		w.null()
	}
	w.flag(a.IncompleteUnsettled)
	w.uintIf(a.Role == Sender, a.InitialDeliveryCount)
	if a.MaxMessageSize != 0 {
		w.put(AppendUlong(w.b, a.MaxMessageSize))
	} else {
		w.null()
	}
	w.symbols(a.OfferedCapabilities)
	w.symbols(a.DesiredCapabilities)
	w.fields(a.Properties)
	return w.end(), w.err
}

func (a *Attach) decode(list *Cursor) {
	a.Name, a.Handle, a.Role = list.require().Text(), list.require().Uint(), Role(list.require().Bool())
	a.SenderSettleMode = SendMixed
	if !list.Null() {
		a.SenderSettleMode = SenderSettleMode(list.atMost(uint64(SendMixed)))
	}
	a.ReceiverSettleMode = ReceiverSettleMode(list.atMost(uint64(ReceiveSecond)))
	a.Source = list.source()
	a.Target, a.Coordinator = list.target()
	a.Unsettled, a.IncompleteUnsettled = list.anyMap(), list.Bool()
	a.InitialDeliveryCount, a.MaxMessageSize = list.Uint(), list.Ulong()
	a.OfferedCapabilities, a.DesiredCapabilities, a.Properties = list.symbols(), list.symbols(), list.fields()
}

// Detach ends a link.
type Detach struct {
	Handle uint32
	Closed bool
	Error  *Error
}

func (d *Detach) append(b []byte) ([]byte, error) {
	var w fieldWriter
	w.begin(b, DescriptorDetach)
	w.uint(d.Handle)
	w.flag(d.Closed)
	w.error(d.Error)
	return w.end(), nil
}

func (d *Detach) decode(list *Cursor) {
	d.Handle, d.Closed, d.Error = list.require().Uint(), list.Bool(), list.error()
}

// End ends a session.
type End struct{ Error *Error }

func (e *End) append(b []byte) ([]byte, error) { return appendEnding(b, DescriptorEnd, e.Error), nil }

func (e *End) decode(list *Cursor) { e.Error = list.error() }

// Close ends a connection.
type Close struct{ Error *Error }

func (c *Close) append(b []byte) ([]byte, error) {
	return appendEnding(b, DescriptorClose, c.Error), nil
}

func (c *Close) decode(list *Cursor) { c.Error = list.error() }

func appendEnding(b []byte, descriptor uint64, e *Error) []byte {
	var w fieldWriter
	w.begin(b, descriptor)
	w.error(e)
	return w.end()
}
