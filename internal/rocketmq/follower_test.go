package rocketmq

import (
	"slices"
	"strings"
	"testing"
)

func frameOf(header Header, remark string) []byte {
	built := Begin(nil, header, remark)
	return built.EndWith([]byte("body"))
}

func TestOnlyThePullsWithoutAnAnswerAreRefused(t *testing.T) {
	answered, open := Header{Code: Pull, Opaque: 1}, Header{Encoding: Binary, Code: LitePull, Opaque: 2}
	var pulls OpenPulls
	pulls.FromClient(slices.Concat(frameOf(answered, ""), frameOf(Header{Code: QueryOffset, Opaque: 3}, ""), frameOf(open, "")))
	// A request of the broker's may have the number of one of the client's.
	answers := slices.Concat(frameOf(Header{Code: MembersChanged, Opaque: 2, Flag: OneWayFlag}, ""), frameOf(answered.Answer(Success), ""))
	pulls.FromBroker(answers[:len(answers)-1])
	if wire := pulls.Refuse(Unavailable, "why"); wire != nil {
		t.Errorf("%q came in the middle of a frame", wire)
	}
	pulls.FromBroker(answers[len(answers)-1:])
	if got := decode(t, pulls.Refuse(Unavailable, "why")); got.Header != open.Answer(Unavailable) || string(got.Remark) != "why" {
		t.Errorf("got %+v", got)
	}
}

// FuzzFollower checks that what is seen does not depend on how the bytes are cut.
func FuzzFollower(f *testing.F) {
	f.Add(slices.Concat(frameOf(Header{Code: Pull}, ""), frameOf(Header{}, strings.Repeat("r", maxFollowedHeader)), frameOf(Header{Encoding: Binary}, "")), 3)
	f.Add(make([]byte, 40), 1)
	f.Fuzz(func(t *testing.T, stream []byte, size int) {
		var whole, cut Follower
		var want, got []Header
		whole.Follow(stream, func(seen Header) { want = append(want, seen) })
		for piece := range slices.Chunk(stream, max(size, 1)) {
			cut.Follow(piece, func(seen Header) { got = append(got, seen) })
		}
		if !slices.Equal(got, want) || cut.Between() != whole.Between() {
			t.Errorf("got %v, want %v", got, want)
		}
	})
}
