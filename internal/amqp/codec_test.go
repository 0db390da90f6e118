package amqp

import (
	"bytes"
	"encoding/hex"
	"errors"
	"math"
	"reflect"
	"runtime"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/towline-mq/towline/test/seed"
)

func TestMain(m *testing.M) {
	seed.Properties()
	m.Run()
}

// failer is what testing.T, testing.B and rapid.T share.
type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

func equal[T any](t failer, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got  %+v\nwant %+v", got, want)
	}
}

func succeed(t failer, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("unexpected error: %v", err)
	}
}

func failWith(t failer, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got error %v, want %v", err, want)
	}
}

func unhex(s string) []byte {
	b, err := hex.DecodeString(strings.ReplaceAll(s, " ", ""))
	if err != nil {
		panic(err)
	}
	return b
}

func allocatedBy(f func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

// The first encoding of each value is the one that AppendValue chooses.
var knownValues = []struct {
	value     any
	encodings []string
}{
	{nil, []string{"40"}},
	{true, []string{"41", "56 01"}},
	{false, []string{"42", "56 00"}},
	{uint8(200), []string{"50 c8"}},
	{uint16(0x1234), []string{"60 1234"}},
	{uint32(0), []string{"43", "52 00", "70 00000000"}},
	{uint32(255), []string{"52 ff", "70 000000ff"}},
	{uint32(256), []string{"70 00000100"}},
	{uint64(0), []string{"44", "53 00"}},
	{uint64(math.MaxUint64), []string{"80 ffffffffffffffff"}},
	{int8(-2), []string{"51 fe"}},
	{int16(-2), []string{"61 fffe"}},
	{int32(-128), []string{"54 80", "71 ffffff80"}},
	{int32(128), []string{"71 00000080"}},
	{int64(-1), []string{"55 ff", "81 ffffffffffffffff"}},
	{int64(-129), []string{"81 ffffffffffffff7f"}},
	{float32(1.5), []string{"72 3fc00000"}},
	{-2.0, []string{"82 c000000000000000"}},
	{Decimal32{0x32, 0x80, 0, 1}, []string{"74 32800001"}},
	{Decimal64{0x31, 0xc0, 7: 1}, []string{"84 31c0000000000001"}},
	{Decimal128{0x30, 0x40, 15: 1}, []string{"94 30400000000000000000000000000001"}},
	{Char('€'), []string{"73 000020ac"}},
	{Timestamp(1311704463521), []string{"83 0000013167adb8a1"}},
	{UUID{1, 15: 2}, []string{"98 01000000000000000000000000000002"}},
	{[]byte{}, []string{"a0 00", "b0 00000000"}},
	{"é", []string{"a1 02 c3a9", "b1 00000002 c3a9"}},
	{strings.Repeat("a", 256), []string{"b1 00000100" + strings.Repeat("61", 256)}},
	{Symbol("a"), []string{"a3 01 61", "b3 00000001 61"}},
	{[]any{}, []string{"45", "c0 01 00", "d0 00000004 00000000"}},
	{[]any{true, nil}, []string{"c0 03 02 41 40", "d0 00000006 00000002 41 40"}},
	{[]any{make([]byte, 252)}, []string{"c0 ff 01 a0fc" + strings.Repeat("00", 252)}},
	{[]any{make([]byte, 253)}, []string{"d0 00000103 00000001 a0fd" + strings.Repeat("00", 253)}},
	{Map{{[]byte{1}, nil}}, []string{"c1 05 02 a00101 40", "d1 00000008 00000002 a00101 40"}},
	{Array{Kind: KindInt, Items: []any{int32(1), int32(-1)}}, []string{"e0 0a 02 71 00000001 ffffffff", "e0 04 02 54 01 ff"}},
	{Array{Kind: KindBool, Items: []any{true, true}}, []string{"e0 04 02 56 01 01", "e0 02 02 41"}},
	{Array{Kind: KindNull, Items: make([]any, 300)}, []string{"f0 00000005 0000012c 40"}},
	{Array{Kind: KindNull, Items: []any{}}, []string{"e0 02 00 40", "e0 01 00"}},
	{Array{Descriptors: []any{uint64(9)}, Kind: KindUbyte, Items: []any{uint8(7)}}, []string{"e0 06 01 00 5309 50 07"}},
	{Described{Symbol("x"), "y"}, []string{"00 a30178 a10179"}},
}

func TestKnownEncodings(t *testing.T) {
	for _, known := range knownValues {
		encoded, err := AppendValue(nil, known.value)
		succeed(t, err)
		equal(t, encoded, unhex(known.encodings[0]))
		for _, encoding := range known.encodings {
			b := unhex(encoding)
			value, rest, err := Decode(b)
			succeed(t, err)
			equal(t, value, known.value)
			equal(t, len(rest), 0)
			for size := range b {
				_, _, err := Decode(b[:size])
				failWith(t, err, ErrTruncated)
				cursor := NewCursor(b[:size])
				cursor.Skip()
				failWith(t, cursor.Err(), ErrTruncated)
			}
		}
	}
}

func TestGoTypesWithoutAnExactMatch(t *testing.T) {
	for encoding, value := range map[string]any{
		"55 05":                        5,
		"53 05":                        uint(5),
		"83 00000000000003e8":          time.Unix(1, 0),
		"e0 06 02 a3 0161 0162":        []Symbol{"a", "b"},
		"e0 07 01 b1 00000001 61":      []string{"a"},
		"c1 09 04 a10161 41 a10162 42": map[string]any{"b": false, "a": true},
		"c1 05 02 a30161 45":           Fields{"a": Encoded{0x45}},
	} {
		encoded, err := AppendValue(nil, value)
		succeed(t, err)
		equal(t, encoded, unhex(encoding))
	}
}

func TestValuesWithoutAnEncodingLeaveTheBufferAlone(t *testing.T) {
	cycle := []any{nil}
	cycle[0] = cycle
	for _, bad := range []struct {
		value any
		want  error
	}{
		{[]any{1, struct{}{}}, ErrType},
		{Array{Kind: KindInt, Items: []any{"a"}}, ErrType},
		{Array{Kind: KindDescribed}, ErrType},
		{"\xff", ErrText},
		{cycle, ErrTooDeep},
	} {
		b, err := AppendValue([]byte{1}, bad.value)
		failWith(t, err, bad.want)
		equal(t, b, []byte{1})
	}
}

func boxed[T any](g *rapid.Generator[T]) *rapid.Generator[any] { return g.AsAny() }

func fixedBytes[T any](size int, convert func([]byte) T) *rapid.Generator[any] {
	return boxed(rapid.Map(rapid.SliceOfN(rapid.Byte(), size, size), convert))
}

func anyValue(depth int) *rapid.Generator[any] {
	last := KindDescribed
	if depth == 0 {
		last = KindSymbol
	}
	return rapid.Custom(func(t *rapid.T) any {
		return valueOf(Kind(rapid.IntRange(int(KindNull), int(last)).Draw(t, "kind")), depth).Draw(t, "value")
	})
}

func valueOf(kind Kind, depth int) *rapid.Generator[any] {
	if kind < KindList {
		return scalarGenerators[kind]
	}
	inner := anyValue(max(depth-1, 0))
	return rapid.Custom(func(t *rapid.T) any {
		items := rapid.SliceOfN(inner, 0, 4)
		switch kind {
		case KindList:
			return items.Draw(t, "items")
		case KindMap:
			pairs := Map{}
			for _, key := range items.Draw(t, "keys") {
				pairs = append(pairs, Entry{key, inner.Draw(t, "value")})
			}
			return pairs
		case KindArray:
			array := Array{Kind: Kind(rapid.IntRange(int(KindNull), int(KindSymbol)+min(depth, 1)*3).Draw(t, "kind"))}
			array.Descriptors = append(array.Descriptors, rapid.SliceOfN(inner, 0, 2).Draw(t, "descriptors")...)
			array.Items = rapid.SliceOfN(valueOf(array.Kind, max(depth-1, 0)), 0, 4).Draw(t, "items")
			return array
		default:
			return Described{inner.Draw(t, "descriptor"), inner.Draw(t, "value")}
		}
	})
}

var scalarGenerators = map[Kind]*rapid.Generator[any]{
	KindNull: rapid.Just[any](nil), KindBool: boxed(rapid.Bool()),
	KindUbyte: boxed(rapid.Uint8()), KindUshort: boxed(rapid.Uint16()),
	KindUint: boxed(rapid.Uint32()), KindUlong: boxed(rapid.Uint64()),
	KindByte: boxed(rapid.Int8()), KindShort: boxed(rapid.Int16()),
	KindInt: boxed(rapid.Int32()), KindLong: boxed(rapid.Int64()),
	KindFloat: boxed(rapid.Float32()), KindDouble: boxed(rapid.Float64()),
	KindDecimal32:  fixedBytes(4, func(b []byte) Decimal32 { return Decimal32(b) }),
	KindDecimal64:  fixedBytes(8, func(b []byte) Decimal64 { return Decimal64(b) }),
	KindDecimal128: fixedBytes(16, func(b []byte) Decimal128 { return Decimal128(b) }),
	KindUUID:       fixedBytes(16, func(b []byte) UUID { return UUID(b) }),
	KindChar:       boxed(rapid.Map(rapid.Rune(), func(r rune) Char { return Char(r) })),
	KindTimestamp:  boxed(rapid.Map(rapid.Int64(), func(n int64) Timestamp { return Timestamp(n) })),
	KindBinary:     boxed(rapid.Map(rapid.IntRange(0, 300), pattern)),
	KindString:     boxed(rapid.String()),
	KindSymbol:     boxed(anySymbol),
}

var anySymbol = rapid.Map(rapid.IntRange(1, 300), func(n int) Symbol { return Symbol(strings.Repeat("s", n)) })

// pattern returns bytes in which a misplaced piece shows.
func pattern(size int) []byte {
	b := make([]byte, size)
	for i := range b {
		b[i] = byte(i%251 + size)
	}
	return b
}

func TestValuesRoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		values := rapid.SliceOfN(anyValue(3), 5, 10).Draw(t, "values")
		var b []byte
		for _, value := range values {
			var err error
			b, err = AppendValue(b, value)
			succeed(t, err)
		}
		reader, skipper := NewCursor(b), NewCursor(b)
		for _, value := range values {
			equal(t, reader.Value(), value)
			skipper.Skip()
			equal(t, skipper.Offset(), reader.Offset())
		}
		succeed(t, errors.Join(reader.Err(), skipper.Err()))
		equal(t, reader.More(), false)
	})
}

func nested(depth int) []byte {
	b := []byte{codeNull}
	for range depth {
		list, start := BeginList(nil)
		b = EndList(append(list, b...), start, 1)
	}
	return b
}

func TestLiesAreRefusedBeforeTheyCostMemory(t *testing.T) {
	// Every level claims nearly all of the input for its own elements.
	greedy := make([]byte, 8000)
	for range MaxDepth {
		list, start := BeginList(nil)
		greedy = EndList(append(list, greedy...), start, len(greedy))
	}
	arrays, start := BeginList(nil)
	arrays = EndList(append(arrays, bytes.Repeat(unhex("f0 00000005 00001000 40"), 100)...), start, 100)

	for name, bad := range map[string]struct {
		input []byte
		want  error
	}{
		"size":               {unhex("b0 ffffffff 00"), ErrTruncated},
		"list count":         {unhex("d0 00000005 ffffffff 40"), ErrCount},
		"spare bytes":        {unhex("c0 03 01 40 40"), ErrCount},
		"odd map":            {unhex("c1 02 01 40"), ErrCount},
		"no count":           {unhex("d0 00000002 0000"), ErrTruncated},
		"array count":        {unhex("e0 03 09 50 00"), ErrCount},
		"array of nulls":     {unhex("f0 00000005 ffffffff 40"), ErrTooMany},
		"many arrays":        {arrays, ErrTooMany},
		"counts that nest":   {greedy, ErrTooMany},
		"constructor":        {unhex("57 00"), ErrConstructor},
		"array constructor":  {unhex("e0 02 00 ff"), ErrConstructor},
		"text":               {unhex("a1 01 ff"), ErrText},
		"nested lists":       {nested(MaxDepth + 1), ErrTooDeep},
		"nested descriptors": {make([]byte, 1<<20), ErrTooDeep},
	} {
		t.Run(name, func(t *testing.T) {
			var err error
			size := allocatedBy(func() { _, _, err = Decode(bad.input) })
			failWith(t, err, bad.want)
			if size > 256<<10 {
				t.Fatalf("allocated %d bytes", size)
			}
		})
	}
	_, _, err := Decode(nested(MaxDepth))
	succeed(t, err)
}

func TestSkipTakesAnyDepth(t *testing.T) {
	const depth = 1 << 20
	cursor := NewCursor(append(make([]byte, depth), bytes.Repeat([]byte{codeNull}, depth+1)...))
	cursor.Skip()
	succeed(t, cursor.Err())
	equal(t, cursor.Offset(), 2*depth+1)
}

func TestCursorReadsFieldsInPlace(t *testing.T) {
	b, err := AppendValue(nil, Described{Symbol("amqp:properties:list"), []any{
		"id", nil, uint64(7), int8(-3), Timestamp(9), Map{{"key", 1.5}}, Described{Symbol("other"), true},
	}})
	succeed(t, err)
	read := func() bool {
		cursor := NewCursor(b)
		descriptor, list := cursor.Descriptor(), cursor.List()
		ok := descriptor == DescriptorProperties && list.Len() == 7 && string(list.Bytes()) == "id" &&
			list.Null() && list.Uint() == 7 && list.Long() == -3 && list.Long() == 9
		pairs := list.Map()
		return ok && string(pairs.Bytes()) == "key" && pairs.Next().Float64() == 1.5 && !pairs.More() &&
			list.Descriptor() == DescriptorUnknown && list.Bool() &&
			list.Kind() == KindNull && list.Bytes() == nil && list.Err() == nil && !cursor.More()
	}
	equal(t, read(), true)
	equal(t, testing.AllocsPerRun(10, func() { read() }), 0)
}

func TestCursorKeepsItsFirstFault(t *testing.T) {
	cursor := NewCursor(unhex("70 00000100 a10161 41"))
	equal(t, cursor.Ubyte(), 0)
	equal(t, cursor.Uint(), 0)
	equal(t, cursor.More(), false)
	list := cursor.List()
	failWith(t, cursor.Err(), ErrRange)
	failWith(t, list.Err(), ErrRange)
}

func TestDecimals(t *testing.T) {
	for _, known := range []struct {
		value interface {
			String() string
			Float64() float64
		}
		text  string
		float float64
	}{
		{Decimal32(unhex("32800001")), "1", 1},
		{Decimal32(unhex("b180007d")), "-125e-2", -1.25},
		{Decimal32(unhex("77f8967f")), "9999999e90", 9.999999e96},
		{Decimal32(unhex("6cbfffff")), "0", 0},
		{Decimal32(unhex("f8000000")), "-Inf", math.Inf(-1)},
		{Decimal64(unhex("31a000000000000f")), "15e-1", 1.5},
		{Decimal64(unhex("77fb86f26fc0ffff")), "9999999999999999e369", math.Inf(1)},
		{Decimal128(unhex("30420000000000000000000000000007")), "7e1", 70},
	} {
		equal(t, known.value.String(), known.text)
		equal(t, known.value.Float64(), known.float)
	}
	equal(t, math.IsNaN(Decimal64{0x7c}.Float64()), true)
}

func FuzzDecode(f *testing.F) {
	for _, known := range knownValues {
		for _, encoding := range known.encodings {
			f.Add(unhex(encoding))
		}
	}
	f.Add(AppendDischarge(nil, []byte("t"), true))
	f.Fuzz(func(t *testing.T, b []byte) {
		if request, err := DecodeTxnRequest(b); err == nil && len(request.TxnID) > MaxTxnIDSize {
			t.Fatalf("took a transaction id of %d bytes", len(request.TxnID))
		}
		cursor := NewCursor(b)
		cursor.Skip()
		value, rest, err := Decode(b)
		if err != nil {
			return
		}
		succeed(t, cursor.Err())
		equal(t, len(cursor.Rest()), len(rest))
		// Encodings are compared, not values, since a NaN differs from itself.
		first, err := AppendValue(nil, value)
		succeed(t, err)
		value, _, err = Decode(first)
		if errors.Is(err, ErrTooMany) {
			return // the shorter encoding has a smaller allowance of empty elements
		}
		succeed(t, err)
		second, err := AppendValue(nil, value)
		succeed(t, err)
		equal(t, second, first)
	})
}
