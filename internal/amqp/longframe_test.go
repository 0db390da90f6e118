package amqp

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"github.com/towline-mq/towline/internal/transport"
)

func selectingAttach(handle uint32, selector any) *Attach {
	attach := attachFrame(handle, Receiver)
	attach.Source.Filter = Fields{"other": nil, "selector": Described{DescriptorSelectorFilter, selector}}
	return attach
}

func transferFrame(t *testing.T, transfer Transfer, payload []byte) []byte {
	frame, err := AppendFrame(nil, Frame{Body: &transfer, Payload: payload})
	succeed(t, err)
	return frame
}

func TestLongTransfersArriveInPartsWithoutBeingBuffered(t *testing.T) {
	for _, size := range []int{PartSize - 20, PartSize, 2*PartSize - 1, 3 << 20} {
		for _, readSize := range []int{1000, 1 << 30} {
			s := openServer(t, Config{MaxFrameSize: 4 << 20})
			s.producer(10)
			var got []byte
			s.onTransfer = func(_ *Link, in *Incoming) { got = append(got, in.Payload...) }
			opening, payload := message(0, 0), pattern(size)
			opening.More = true
			frame := transferFrame(t, opening, payload)
			input := slices.Concat(frame, transferFrame(t, Transfer{}, payload), transferFrame(t, message(0, 1), []byte("next")))

			var in transport.ReadBuffer
			for len(input) > 0 {
				space := in.Space()
				equal(t, cap(space) <= 256<<10, true)
				count := copy(space, input[:min(len(input), readSize)])
				in.Feed(s.conn, count)
				input = input[count:]
			}
			equal(t, bytes.Equal(got, slices.Concat(payload, payload, []byte("next"))), true)
			last := len(s.incoming) - 1
			for index, each := range s.incoming {
				equal(t, len(each.Payload) <= PartSize, true)
				equal(t, each.First, index == 0 || index == last)
				equal(t, each.More, index < last-1)
			}
			equal(t, s.incoming[0].LongFrameSize == len(frame), len(frame) > PartSize)
			equal(t, s.incoming[last].LongFrameSize, 0)
			equal(t, s.sessions[0].nextIncomingID, 3)
		}
	}
}

func TestRestOfAnUnwantedLongTransferIsDiscarded(t *testing.T) {
	for _, aborted := range []bool{false, true} {
		s := openServer(t, Config{MaxFrameSize: 1 << 20})
		unwanted := s.producer(10)
		s.producer(10)
		s.onTransfer = func(l *Link, _ *Incoming) {
			if l == unwanted && !aborted {
				l.Detach(true, nil)
			}
		}
		long := message(0, 0)
		long.Aborted = aborted
		s.input(slices.Concat(transferFrame(t, long, pattern(3*PartSize)), transferFrame(t, message(1, 1), []byte("next"))))
		equal(t, len(s.incoming), 2)
		equal(t, s.incoming[0].Aborted, aborted)
		equal(t, string(s.incoming[1].Payload), "next")
	}
}

func TestOnlyASelectorMakesAnAttachLong(t *testing.T) {
	text := strings.Repeat("x", 2*MaxPerformativeSize)
	s := openServer(t, Config{MaxFrameSize: 1 << 20})
	s.send(selectingAttach(0, text))
	s.expectEvents("attach a")
	equal(t, s.links[0].Accept(s.attaches[0].Answer()) != nil, true)

	padded := selectingAttach(0, text)
	padded.Properties = Fields{"padding": text}
	for _, attach := range []*Attach{padded, selectingAttach(0, make([]any, len(text)))} {
		s := openServer(t, Config{MaxFrameSize: 1 << 20})
		s.send(attach)
		s.expectFrames("close amqp:decode-error")
	}
}

func TestLongFramesAreNeitherSentNorTakenBeforeOpen(t *testing.T) {
	s := openServer(t, Config{MaxFrameSize: 1 << 20})
	equal(t, s.conn.sendFrameSize, PartSize)

	stranger := newSide(t, NewServer, Config{MaxFrameSize: 1 << 20})
	stranger.input(append([]byte(HeaderAMQP), unhex("00020001 02000000")...))
	stranger.expectFrames("AMQP", "open", "close amqp:connection:framing-error")
}
