package route

import (
	"bytes"
	"testing"

	amqpfront "github.com/towline-mq/towline/internal/frontend/amqp"

	"pgregory.net/rapid"

	"github.com/towline-mq/towline/internal/amqp"
	"github.com/towline-mq/towline/internal/broker"
)

func TestAnEnvelopeIsTakenOffWhereverFramesEnd(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		sent := envelope{rapid.SliceOfN(rapid.Byte(), 1, 300).Draw(t, "header"), rapid.Int64Min(0).Draw(t, "offset")}
		message := rapid.SliceOfN(rapid.Byte(), 0, 50).Draw(t, "message")
		var (
			lane unwrapper
			got  []byte
		)
		for rest, first := append(sent.append(nil), message...), true; len(rest) > 0; first = false {
			count := rapid.IntRange(0, len(rest)).Draw(t, "frame")
			piece := lane.unwrap(&amqp.Incoming{Payload: rest[:count], First: first, More: count < len(rest)})
			got, rest = append(got, piece.Payload...), rest[count:]
		}
		if !bytes.Equal(lane.header, sent.header) || lane.offset != sent.offset || !bytes.Equal(got, message) {
			t.Fatalf("got %+v and %x", lane.envelope, got)
		}
	})
}

func TestAnEndlessEnvelopeTakesBoundedMemory(t *testing.T) {
	var lane unwrapper
	frame := bytes.Repeat([]byte{0xff}, 64<<10)
	for index := range 10 {
		lane.unwrap(&amqp.Incoming{Payload: frame, First: index == 0, More: true})
	}
	if lane.header != nil || lane.gathered != nil {
		t.Errorf("it has a header of %d bytes, and has gathered %d", len(lane.header), len(lane.gathered))
	}
}

func TestBothEndsOfALaneAgreeOnWhatMayPass(t *testing.T) {
	for code := range broker.Code(255) {
		refusal := &broker.Error{Code: code}
		if mayPass(amqpfront.WireError(refusal)) != refusal.Passing() {
			t.Errorf("they disagree on the code %d", code)
		}
	}
}
