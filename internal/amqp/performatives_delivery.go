package amqp

// The three performatives that move messages. They encode and decode without allocating, so their
// slices point into the input, and a Has field stands in for an optional one's pointer.

// Flow updates a session's windows and, if it has a handle, a link's credit.
type Flow struct {
	NextIncomingID    uint32
	IncomingWindow    uint32
	NextOutgoingID    uint32
	OutgoingWindow    uint32
	Handle            uint32
	DeliveryCount     uint32
	LinkCredit        uint32
	Available         uint32
	HasNextIncomingID bool
	HasHandle         bool
	HasDeliveryCount  bool
	HasLinkCredit     bool
	HasAvailable      bool
	Drain             bool
	Echo              bool
	Properties        []byte // an encoded map, or nil
}

func (f *Flow) append(b []byte) ([]byte, error) { return f.encode(b), nil }

func (f *Flow) encode(b []byte) []byte {
	var w fieldWriter
	w.begin(b, DescriptorFlow)
	w.uintIf(f.HasNextIncomingID, f.NextIncomingID)
	w.uint(f.IncomingWindow)
	w.uint(f.NextOutgoingID)
	w.uint(f.OutgoingWindow)
	w.uintIf(f.HasHandle, f.Handle)
	w.uintIf(f.HasDeliveryCount, f.DeliveryCount)
	w.uintIf(f.HasLinkCredit, f.LinkCredit)
	w.uintIf(f.HasAvailable, f.Available)
	w.flag(f.Drain)
	w.flag(f.Echo)
	if len(f.Properties) > 0 {
		w.put(append(w.b, f.Properties...))
	}
	return w.end()
}

func (f *Flow) decode(list *Cursor) {
	f.NextIncomingID, f.HasNextIncomingID = list.optionalUint()
	f.IncomingWindow = list.require().Uint()
	f.NextOutgoingID, f.OutgoingWindow = list.require().Uint(), list.require().Uint()
	f.Handle, f.HasHandle = list.optionalUint()
	f.DeliveryCount, f.HasDeliveryCount = list.optionalUint()
	f.LinkCredit, f.HasLinkCredit = list.optionalUint()
	f.Available, f.HasAvailable = list.optionalUint()
	f.Drain, f.Echo = list.Bool(), list.Bool()
	if !list.Null() {
		f.Properties = list.Raw()
	}
}

// Transfer carries a message, or a piece of one.
type Transfer struct {
	Handle                uint32
	DeliveryID            uint32
	MessageFormat         uint32
	HasDeliveryID         bool
	HasMessageFormat      bool
	HasReceiverSettleMode bool
	ReceiverSettleMode    ReceiverSettleMode
	Settled               bool
	More                  bool
	Resume                bool
	Aborted               bool
	Batchable             bool
	DeliveryTag           []byte // nil if absent
	State                 State
}

func (t *Transfer) append(b []byte) ([]byte, error) { return t.encode(b), nil }

func (t *Transfer) encode(b []byte) []byte {
	var w fieldWriter
	w.begin(b, DescriptorTransfer)
	w.uint(t.Handle)
	w.uintIf(t.HasDeliveryID, t.DeliveryID)
	w.binary(t.DeliveryTag)
	w.uintIf(t.HasMessageFormat, t.MessageFormat)
	w.put(AppendBool(w.b, t.Settled))
	w.put(AppendBool(w.b, t.More))
	if t.HasReceiverSettleMode {
		w.put(AppendUbyte(w.b, uint8(t.ReceiverSettleMode)))
	} else {
		w.null()
	}
	w.state(&t.State)
	w.flag(t.Resume)
	w.flag(t.Aborted)
	w.flag(t.Batchable)
	return w.end()
}

func (t *Transfer) decode(list *Cursor) {
	t.Handle = list.require().Uint()
	t.DeliveryID, t.HasDeliveryID = list.optionalUint()
	t.DeliveryTag = list.Bytes()
	t.MessageFormat, t.HasMessageFormat = list.optionalUint()
	t.Settled, t.More = list.Bool(), list.Bool()
	if list.left == 0 {
		return
	}
	if !list.Null() {
		t.ReceiverSettleMode, t.HasReceiverSettleMode = ReceiverSettleMode(list.atMost(uint64(ReceiveSecond))), true
	}
	list.state(&t.State)
	t.Resume, t.Aborted, t.Batchable = list.Bool(), list.Bool(), list.Bool()
}

// Disposition changes the state of a range of one session's deliveries.
type Disposition struct {
	Role      Role // of the side that sends this frame
	Settled   bool
	Batchable bool
	First     uint32
	Last      uint32 // an absent one is read as First
	State     State
}

func (d *Disposition) append(b []byte) ([]byte, error) { return d.encode(b), nil }

func (d *Disposition) encode(b []byte) []byte {
	var w fieldWriter
	w.begin(b, DescriptorDisposition)
	w.put(AppendBool(w.b, bool(d.Role)))
	w.uint(d.First)
	w.uintIf(d.Last != d.First, d.Last)
	w.put(AppendBool(w.b, d.Settled))
	w.state(&d.State)
	w.flag(d.Batchable)
	return w.end()
}

func (d *Disposition) decode(list *Cursor) {
	d.Role, d.First = Role(list.require().Bool()), list.require().Uint()
	d.Last, d.Settled = list.uintOr(d.First), list.Bool()
	list.state(&d.State)
	d.Batchable = list.Bool()
}
