package amqp

import "testing"

func TestResumedDeliveryIsIgnoredAndItsCreditReturned(t *testing.T) {
	whole, first := message(0, 0), firstPiece(0, 0)
	whole.Resume, first.Resume = true, true
	for name, frames := range map[string][]Transfer{
		"one frame":    {whole},
		"three frames": {first, {More: true, Resume: true}, {}},
		"aborted":      {first, {Aborted: true}},
	} {
		t.Run(name, func(t *testing.T) {
			s := openServer(t, Config{})
			l := s.producer(1)
			for _, frame := range frames {
				s.transfer(frame, "old")
			}
			equal(t, len(s.events), 0)
			equal(t, l.Unsettled(), 0)
			equal(t, len(s.parse(s.output())), 1)
			flow := body[*Flow](s, 0)
			equal(t, [2]uint32{flow.DeliveryCount, flow.LinkCredit}, [2]uint32{1, 1})

			s.transfer(message(0, 1), "new")
			equal(t, len(s.events), 1)
			equal(t, l.Unsettled(), 1)
		})
	}
}
