package amqp

import (
	"math"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

var knownFrames = map[string]Frame{
	"00000008 02000000": {},
	"0000001a 02000000 005310 c00d04 a10163 40 7000000200 600007": {Body: &Open{ContainerID: "c", MaxFrameSize: 512, ChannelMax: 7}},
	"00000017 02000003 005311 c00a05 600001 5201 5202 43 43":      {Channel: 3, Body: &Begin{HasRemoteChannel: true, RemoteChannel: 1, NextOutgoingID: 1, IncomingWindow: 2}},
	"0000001a 02000000 005313 c00d09 43 5209 43 43 5201 43 5205 40 41": {Body: &Flow{
		HasNextIncomingID: true, IncomingWindow: 9, HasHandle: true, Handle: 1, HasDeliveryCount: true,
		HasLinkCredit: true, LinkCredit: 5, Drain: true,
	}},
	"00000018 02000000 005314 c00a06 43 5207 a00109 43 42 41 ff": {Payload: []byte{0xff}, Body: &Transfer{
		HasDeliveryID: true, DeliveryID: 7, DeliveryTag: []byte{9}, HasMessageFormat: true, More: true,
	}},
	"00000021 02000000 005315 c01405 41 5201 5203 41 005334 c00802 a00174 00532445": {Body: &Disposition{
		Role: Receiver, First: 1, Last: 3, Settled: true, State: State{Outcome: Accepted, TxnID: []byte("t")},
	}},
	"00000019 02000000 005316 c00c03 43 41 00531d c00401 a30178": {Body: &Detach{Closed: true, Error: &Error{Condition: "x"}}},
	"0000000c 02000000 005318 45":                                {Body: &Close{}},
	"00000010 02010000 005344 c00301 5001":                       {Body: &SASLOutcome{Code: SASLAuth}},
}

func frameRoundTrip(t failer, frame Frame) []byte {
	t.Helper()
	b, err := AppendFrame(nil, frame)
	succeed(t, err)
	decoded, rest, err := DecodeFrame(b)
	succeed(t, err)
	equal(t, len(rest), 0)
	equal(t, decoded.Channel, frame.Channel)
	equal(t, decoded.Body, frame.Body)
	equal(t, string(decoded.Payload), string(frame.Payload))
	return b
}

func TestKnownFrames(t *testing.T) {
	for encoding, frame := range knownFrames {
		equal(t, frameRoundTrip(t, frame), unhex(encoding))
	}
}

// rawFrame frames any described list, well formed or not.
func rawFrame(descriptor any, fields ...any) []byte {
	b, err := AppendValue(beginFrame(nil, 0), Described{descriptor, fields})
	if err != nil {
		panic(err)
	}
	endFrame(b, 0, 0)
	return b
}

func TestAbsentFieldsTakeTheirDefaults(t *testing.T) {
	source := Described{Symbol("amqp:source:list"), []any{Symbol("q"), 10: Symbol("queue")}}
	for _, known := range []struct {
		input []byte
		want  Performative
	}{
		{rawFrame(Symbol("amqp:open:list"), "c"), &Open{ContainerID: "c", MaxFrameSize: math.MaxUint32, ChannelMax: math.MaxUint16}},
		{rawFrame(DescriptorBegin, nil, uint32(0), uint32(0), uint32(0)), &Begin{HandleMax: math.MaxUint32}},
		{rawFrame(DescriptorDisposition, true, uint32(4)), &Disposition{Role: Receiver, First: 4, Last: 4}},
		{rawFrame(DescriptorAttach, "n", uint32(0), true, nil, nil, source), &Attach{
			Name: "n", Role: Receiver, SenderSettleMode: SendMixed,
			Source: &Source{Address: "q", ExpiryPolicy: ExpirySessionEnd, Capabilities: []Symbol{"queue"}},
		}},
	} {
		frame, _, err := DecodeFrame(known.input)
		succeed(t, err)
		equal(t, frame.Body, known.want)
	}
}

// draws makes random fields in the form that decoding gives.
type draws struct{ t *rapid.T }

func (d draws) flag() bool      { return rapid.Bool().Draw(d.t, "flag") }
func (d draws) uint() uint32    { return rapid.Uint32().Draw(d.t, "uint") }
func (d draws) string() string  { return rapid.String().Draw(d.t, "string") }
func (d draws) symbol() Symbol  { return anySymbol.Draw(d.t, "symbol") }
func (d draws) upTo(n int) int  { return rapid.IntRange(0, n).Draw(d.t, "choice") }
func (d draws) binary() []byte  { return pattern(d.upTo(MaxTxnIDSize)) }
func (d draws) encoded() []byte { return maybe(d, unhex("c1 05 02 a30161 41")) }

func maybe[T any](d draws, v T) (zero T) {
	if d.flag() {
		return v
	}
	return zero
}

func (d draws) optional() (uint32, bool) {
	if d.flag() {
		return d.uint(), true
	}
	return 0, false
}

func (d draws) symbols() []Symbol {
	return maybe(d, rapid.SliceOfN(anySymbol, 1, 3).Draw(d.t, "symbols"))
}

func (d draws) fields() Fields {
	return maybe(d, rapid.MapOfN(anySymbol, anyValue(1), 1, 2).Draw(d.t, "fields"))
}

func (d draws) error() *Error { return maybe(d, &Error{d.symbol(), d.string(), d.fields()}) }

func (d draws) state() State {
	state := State{Outcome: Outcome(d.upTo(int(Declared))), TxnID: maybe(d, d.binary())}
	switch state.Outcome {
	case Received:
		state.SectionNumber, state.SectionOffset = d.uint(), uint64(d.uint())<<8
	case Rejected:
		state.Error = d.error()
	case Modified:
		state.DeliveryFailed, state.UndeliverableHere, state.Annotations = d.flag(), d.flag(), d.encoded()
	case Declared:
		state.TxnID = d.binary()
	default:
	}
	return state
}

func (d draws) attach() *Attach {
	a := &Attach{
		Name: d.string(), Handle: d.uint(), Role: Role(d.flag()),
		SenderSettleMode: SenderSettleMode(d.upTo(2)), ReceiverSettleMode: ReceiverSettleMode(d.upTo(1)),
		Source: maybe(d, &Source{
			d.string(), Durability(d.upTo(2)), d.symbol(), d.uint(), d.flag(), d.fields(), maybe(d, d.symbol()),
			d.fields(), d.state(), d.symbols(), d.symbols(),
		}),
		Target:    maybe(d, &Target{d.string(), Durability(d.upTo(2)), d.symbol(), d.uint(), d.flag(), d.fields(), d.symbols()}),
		Unsettled: maybe(d, Map{{d.binary(), nil}}), IncompleteUnsettled: d.flag(), MaxMessageSize: uint64(d.uint()) << 8,
		OfferedCapabilities: d.symbols(), DesiredCapabilities: d.symbols(), Properties: d.fields(),
	}
	if a.Target == nil {
		a.Coordinator = maybe(d, &Coordinator{d.symbols()})
	}
	if a.Role == Sender {
		a.InitialDeliveryCount = d.uint()
	}
	return a
}

func (d draws) performatives() []Performative {
	flow := &Flow{IncomingWindow: d.uint(), NextOutgoingID: d.uint(), OutgoingWindow: d.uint(), Drain: d.flag(), Echo: d.flag(), Properties: d.encoded()}
	flow.NextIncomingID, flow.HasNextIncomingID = d.optional()
	flow.Handle, flow.HasHandle = d.optional()
	flow.DeliveryCount, flow.HasDeliveryCount = d.optional()
	flow.LinkCredit, flow.HasLinkCredit = d.optional()
	flow.Available, flow.HasAvailable = d.optional()
	transfer := &Transfer{
		Handle: d.uint(), DeliveryTag: maybe(d, d.binary()), Settled: d.flag(), More: d.flag(), Resume: d.flag(),
		Aborted: d.flag(), Batchable: d.flag(), State: d.state(),
	}
	transfer.DeliveryID, transfer.HasDeliveryID = d.optional()
	transfer.MessageFormat, transfer.HasMessageFormat = d.optional()
	if d.flag() {
		transfer.ReceiverSettleMode, transfer.HasReceiverSettleMode = ReceiverSettleMode(d.upTo(1)), true
	}
	return []Performative{
		&Open{d.string(), d.string(), d.uint(), uint16(d.uint()), d.uint(), d.symbols(), d.symbols(), d.symbols(), d.symbols(), d.fields()},
		&Begin{uint16(d.uint()), true, d.uint(), d.uint(), d.uint(), d.uint(), d.symbols(), d.symbols(), d.fields()},
		d.attach(), flow, transfer,
		&Disposition{Role(d.flag()), d.flag(), d.flag(), d.uint(), d.uint(), d.state()},
		&Detach{d.uint(), d.flag(), d.error()}, &End{d.error()}, &Close{d.error()},
		&SASLMechanisms{d.symbols()}, &SASLInit{d.symbol(), maybe(d, d.binary()), d.string()},
		&SASLChallenge{d.binary()}, &SASLResponse{d.binary()}, &SASLOutcome{SASLCode(d.upTo(4)), maybe(d, d.binary())},
	}
}

func TestFramesRoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		d := draws{t}
		for _, p := range d.performatives() {
			frameRoundTrip(t, Frame{Channel: uint16(d.uint()), Body: p, Payload: d.binary()})
		}
	})
}

func TestTransactionRequests(t *testing.T) {
	header := unhex("005370 45")
	symbolic, err := AppendValue(header, Described{DescriptorValue, Described{Symbol("amqp:declare:list"), []any{"xid"}}})
	succeed(t, err)
	for message, want := range map[string]TxnRequest{
		string(AppendDeclare(nil)):                       {},
		string(symbolic):                                 {Global: true},
		string(AppendDischarge(nil, []byte("t"), true)):  {Discharge: true, TxnID: []byte("t"), Fail: true},
		string(AppendDischarge(nil, []byte("u"), false)): {Discharge: true, TxnID: []byte("u")},
	} {
		request, err := DecodeTxnRequest([]byte(message))
		succeed(t, err)
		equal(t, request, want)
	}
	for message, want := range map[string]error{
		"": ErrTruncated, "005377 a10161": ErrType, "005377 005324 45": ErrType, "005377 005332 45": ErrMissing,
		"005377 005332 c02401 a021" + strings.Repeat("00", 33): ErrRange,
	} {
		_, err := DecodeTxnRequest(unhex(message))
		failWith(t, err, want)
	}
}

func FuzzDecodeFrame(f *testing.F) {
	for encoding := range knownFrames {
		f.Add(unhex(encoding))
	}
	for _, p := range rapid.Custom(func(t *rapid.T) []Performative { return draws{t}.performatives() }).Example(1) {
		f.Add(frameRoundTrip(f, Frame{Body: p}))
	}
	f.Fuzz(func(t *testing.T, b []byte) {
		frame, _, err := DecodeFrame(b)
		if err != nil {
			return
		}
		first, err := AppendFrame(nil, frame)
		succeed(t, err)
		_, rest, err := DecodeFrame(first)
		if err == nil {
			equal(t, len(rest), 0)
		} else if len(first) < MaxPerformativeSize {
			failWith(t, err, ErrTooMany) // a shorter encoding has a smaller allowance of empty elements
		}
	})
}
