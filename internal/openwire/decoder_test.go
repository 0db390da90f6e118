package openwire

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"testing"
)

func resized(frame []byte) []byte {
	frame = slices.Clone(frame)
	SetFrameSize(frame, int64(len(frame)))
	return frame
}

func TestAFaultNamesItsCommand(t *testing.T) {
	expect := func(frame []byte, cause error) {
		t.Helper()
		_, err := Decode(resized(frame))
		fault, _ := errors.AsType[*Fault](err)
		if !errors.Is(err, cause) || !fault.HasHeader || fault.Header != header {
			t.Errorf("%x gives %+v, and not %v", frame, fault, cause)
		}
	}
	frames := realFrames(t)
	delete(frames, "WireFormatInfo")
	for _, frame := range frames {
		for length := StartSize; length < len(frame); length++ {
			expect(frame[:length], ErrShort)
		}
		expect(append(frame, 0), ErrTrailing)
	}
	expect([]byte{0, 0, 0, 0, 60, 0, 0, 0, 7, 1}, ErrType)
	expect(append(frames["SessionInfo"][:StartSize], 1, byte(TypeQueue), 0), ErrType)
	expect(bytes.Replace(frames["ConnectionInfo"], []byte("ann"), []byte("a\xFFn"), 1), ErrText)

	nested := &Message{Header: header, Kind: TypeBareMessage}
	for range maxCommandDepth + 1 {
		nested = &Message{Header: header, Kind: TypeBareMessage, DataStructure: &MessageDispatch{Message: nested}}
	}
	expect(Append(nil, nested), ErrDepth)
}

func TestAMapIsBounded(t *testing.T) {
	var deep any
	for range MaxDepth + 1 {
		deep = []any{deep}
	}
	for cause, encoded := range map[error][]byte{
		ErrDepth: AppendMap(nil, map[string]any{"": deep}),
		ErrCount: AppendMap(nil, map[string]any{"": make([]any, maxValues)}),
		ErrShort: {0x7F, 0xFF, 0xFF, 0xFF, 0, 0, byte(TagBytes), 0x7F, 0xFF, 0xFF, 0xFF},
		ErrType:  {0, 0, 0, 1, 0, 0, 14},
	} {
		if _, err := DecodeMap(encoded); !errors.Is(err, cause) {
			t.Errorf("got %v, and not %v", err, cause)
		}
	}
}

func TestTheFrequentCommandsAllocateNothing(t *testing.T) {
	ack := &MessageAck{Destination: orders, Transaction: branch, Consumer: consumer, First: sixth, Last: sixth}
	message, _ := realCommands["TextMessage"].(*Message)
	var decoder Decoder
	var frame []byte
	for _, command := range []Command{ack, message, &MessageDispatch{Message: message}, realCommands["Response"], realCommands["TransactionInfo"]} {
		var err error
		allocations := testing.AllocsPerRun(10, func() {
			frame = Append(frame[:0], command)
			_, err = decoder.Decode(frame)
		})
		if allocations > 0 || err != nil {
			t.Errorf("%v takes %v allocations: %v", command.Type(), allocations, err)
		}
	}
}

func TestADecoderKeepsFewNames(t *testing.T) {
	var decoder Decoder
	for number := range 10_000 {
		named := Destination{TypeQueue, fmt.Sprint("queue ", number)}
		got, _ := decoder.Decode(Append(nil, &MessagePull{Destination: named}))
		if !reflect.DeepEqual(got, &MessagePull{Destination: named}) || decoder.Kept() > 2*maxNamesSize {
			t.Fatalf("it reads %+v, and keeps %d bytes", got, decoder.Kept())
		}
	}
}

func TestAMessageIsReadAndWrittenAroundItsContent(t *testing.T) {
	frame := realFrames(t)["TextMessage"]
	whole, _ := realCommands["TextMessage"].(*Message)
	want := *whole
	want.Content = nil
	var decoder Decoder
	_, used, size, _ := decoder.DecodeStart(frame)
	if _, _, _, err := decoder.DecodeStart(frame[:used-1]); !errors.Is(err, ErrShort) {
		t.Errorf("a start that is cut short gives %v", err)
	}
	if got, err := decoder.DecodeAround(frame[:used], frame[used+int(size):]); !reflect.DeepEqual(got, &want) {
		t.Errorf("it reads as %+v, %v", got, err)
	}

	dispatch := &MessageDispatch{header, consumer, orders, whole, 2}
	written := AppendDispatchEnd(append(AppendDispatchStart(nil, dispatch, size), whole.Content...), dispatch)
	if !bytes.Equal(resized(written), Append(nil, dispatch)) {
		t.Errorf("it is written as %x", written)
	}
}

func TestDetect(t *testing.T) {
	first := realFrames(t)["WireFormatInfo"]
	for length := range len(first) {
		if is, sure := Detect(first[:length]); !is || sure != (length >= PrefixSize+1+len(magic)) {
			t.Errorf("%d bytes give %v, %v", length, is, sure)
		}
	}
	for _, other := range []string{"A", "CONNECT", "\x16", "\x00\x00\x01\x00\x01\x00", "\x00\x00\x01\x00\x00"} {
		if is, sure := Detect([]byte(other)); is || !sure {
			t.Errorf("%q gives %v, %v", other, is, sure)
		}
	}
}

func TestAFollowerFindsTheEndsOfFrames(t *testing.T) {
	var follower Follower
	for name, frame := range realFrames(t) {
		for index := range frame {
			follower.Follow(frame[index : index+1])
			if follower.Between() != (index == len(frame)-1) {
				t.Fatalf("it is wrong at byte %d of %s", index, name)
			}
		}
		if used, ended := follower.FollowFrame(append(frame, 0)); used != len(frame) || !ended {
			t.Fatalf("it passes %d bytes of %s", used, name)
		}
	}
}

// FuzzDecode requires that what is read can be written, and then reads and writes the same again.
func FuzzDecode(f *testing.F) {
	for _, frame := range realFrames(f) {
		f.Add(frame[PrefixSize:])
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		frame := resized(append(make([]byte, PrefixSize), data...))
		_, _, _, _ = new(Decoder).DecodeStart(frame)
		command, err := Decode(frame)
		if _, isFault := errors.AsType[*Fault](err); isFault {
			return
		}
		written := Append(nil, command)
		again, err := Decode(written)
		if err != nil || !bytes.Equal(Append(nil, again), written) {
			t.Fatalf("%+v comes back as %+v, %v", command, again, err)
		}
	})
}
