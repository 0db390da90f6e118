package amqp

import "bytes"

// Outcome says which delivery state a State holds.
type Outcome uint8

// The delivery states. All but NoOutcome and Received are terminal.
const (
	NoOutcome Outcome = iota
	Received
	Accepted
	Rejected
	Released
	Modified
	Declared
)

// String returns the state's name in the specification.
func (o Outcome) String() string {
	names := [...]string{"none", "received", "accepted", "rejected", "released", "modified", "declared"}
	if int(o) >= len(names) {
		return "invalid"
	}
	return names[o]
}

// Terminal reports whether o is a final result.
func (o Outcome) Terminal() bool { return o >= Accepted }

// Symbol returns the name under which a source lists o among its outcomes.
func (o Outcome) Symbol() Symbol { return Symbol("amqp:" + o.String() + ":list") }

// MaxTxnIDSize is the specification's limit on a transaction id.
const MaxTxnIDSize = 32

// State is a delivery state. It is a plain value so that settling allocates nothing; the zero State
// means that there is none. The slices of a decoded State point into the input.
type State struct {
	Outcome           Outcome
	DeliveryFailed    bool   // of Modified
	UndeliverableHere bool   // of Modified
	SectionNumber     uint32 // of Received
	SectionOffset     uint64 // of Received
	Error             *Error // of Rejected; may be nil

	// TxnID is the new transaction if the outcome is Declared. Otherwise, unless it is nil, it makes this
	// a transactional state, whose outcome takes effect when that transaction commits.
	TxnID []byte
	// Annotations is the encoded map that Modified merges into the message's annotations, or nil.
	Annotations []byte
}

// IsZero reports whether there is no state.
func (s *State) IsZero() bool { return s.Outcome == NoOutcome && s.TxnID == nil }

// Transactional reports whether the state belongs to the transaction TxnID.
func (s *State) Transactional() bool { return s.TxnID != nil && s.Outcome != Declared }

// Clone returns a copy that does not point into the input.
func (s *State) Clone() State {
	clone := *s
	clone.TxnID, clone.Annotations = bytes.Clone(s.TxnID), bytes.Clone(s.Annotations)
	return clone
}

// Append appends the state, or null if there is none.
func (s *State) Append(b []byte) []byte {
	if !s.Transactional() {
		return s.appendOutcome(b)
	}
	var w fieldWriter
	w.begin(b, DescriptorTransactionalState)
	w.binary(s.TxnID)
	if s.Outcome != NoOutcome {
		w.put(s.appendOutcome(w.b))
	}
	return w.end()
}

func (s *State) appendOutcome(b []byte) []byte {
	var w fieldWriter
	switch s.Outcome {
	case Accepted:
		return append(b, codeDescribed, codeSmallUlong, byte(DescriptorAccepted), codeList0)
	case Released:
		w.begin(b, DescriptorReleased)
	case Received:
		w.begin(b, DescriptorReceived)
		w.uint(s.SectionNumber)
		w.put(AppendUlong(w.b, s.SectionOffset))
	case Rejected:
		w.begin(b, DescriptorRejected)
		w.error(s.Error)
	case Modified:
		w.begin(b, DescriptorModified)
		w.flag(s.DeliveryFailed)
		w.flag(s.UndeliverableHere)
		if len(s.Annotations) > 0 {
			w.put(append(w.b, s.Annotations...))
		}
	case Declared:
		w.begin(b, DescriptorDeclared)
		w.put(AppendBinary(w.b, s.TxnID))
	default:
		return AppendNull(b)
	}
	return w.end()
}

// state reads a delivery state into the zero State s. Only an error in a rejection allocates.
func (c *Cursor) state(s *State) {
	if c.Null() {
		return
	}
	descriptor := c.Descriptor()
	if descriptor != DescriptorTransactionalState {
		c.outcome(descriptor, s)
		return
	}
	list := c.List()
	s.TxnID = list.txnID()
	if !list.Null() {
		list.outcome(list.Descriptor(), s)
	}
	c.Fail(list.err)
}

func (c *Cursor) outcome(descriptor uint64, s *State) {
	list := c.List()
	switch descriptor {
	case DescriptorAccepted:
		s.Outcome = Accepted
	case DescriptorReleased:
		s.Outcome = Released
	case DescriptorReceived:
		s.Outcome, s.SectionNumber, s.SectionOffset = Received, list.require().Uint(), list.require().Ulong()
	case DescriptorRejected:
		s.Outcome, s.Error = Rejected, list.error()
	case DescriptorModified:
		s.Outcome, s.DeliveryFailed, s.UndeliverableHere = Modified, list.Bool(), list.Bool()
		if list.Kind() == KindMap {
			s.Annotations = list.Raw()
		} else {
			list.expectNull(list.Next())
		}
	case DescriptorDeclared:
		s.Outcome, s.TxnID = Declared, list.txnID()
	default:
		c.Fail(ErrType)
	}
	c.Fail(list.err)
}

func (c *Cursor) txnID() []byte {
	id := c.require().Bytes()
	if len(id) > MaxTxnIDSize {
		c.Fail(ErrRange)
	}
	return id
}
