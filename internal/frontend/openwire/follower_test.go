package openwirefront_test

import (
	"slices"
	"testing"

	openwirefront "github.com/towline-mq/towline/internal/frontend/openwire"
	"github.com/towline-mq/towline/internal/openwire"
)

func TestFarewellIsOnlyForAPlainClientBetweenFrames(t *testing.T) {
	response := openwire.Append(nil, &openwire.Response{})
	for name, each := range map[string]struct {
		failsOver, told bool
		answers         []byte
	}{
		"a plain client":      {told: true, answers: response},
		"one that fails over": {failsOver: true, answers: response},
		"inside a frame":      {answers: response[:6]},
		"after an error":      {answers: openwire.Append(response, &openwire.ConnectionError{})},
	} {
		follower := new(openwirefront.Protocol).Follow()
		opening := openwire.Append(nil, &openwire.WireFormatInfo{Version: 12})
		opening = openwire.Append(opening, &openwire.ConnectionInfo{Connection: "ID:c", FaultTolerant: each.failsOver})
		for piece := range slices.Chunk(opening, 3) {
			follower.Overhear(piece)
		}
		follower.Follow(each.answers, true)
		if told := follower.Farewell("the leader is lost") != nil; told != each.told {
			t.Errorf("%s: told is %v", name, told)
		}
	}
}
