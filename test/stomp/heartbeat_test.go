package stomp

import (
	"testing"
	"time"

	. "github.com/towline-mq/towline/test/harness"
)

func TestBrokerAgreesToHeartBeatsNoFasterThanItsFloor(t *testing.T) {
	broker := start(t, "")
	for asked, want := range map[string]string{
		"0,0": "0,0", "10000,0": "0,10000", "0,20000": "20000,0", "10000,20000": "20000,10000", "0,1": "100,0", "1,0": "0,100",
	} {
		Equal(t, "the answer to "+asked, broker.Stomp("heart-beat:"+asked).Connected.Header("heart-beat"), want)
	}
}

func TestMalformedHeartBeatIsRefused(t *testing.T) {
	broker := start(t, "")
	for _, asked := range []string{"soon", "1000", "-1,0", "1,2,3"} {
		peer := DialStomp(t, broker.Address)
		peer.Post(NewFrame("CONNECT", "accept-version:1.2", "heart-beat:"+asked))
		peer.ExpectError("heart-beat")
	}
}

func TestClientThatPromisedNoBeatsGetsTheBrokersAndIsNeverDropped(t *testing.T) {
	const beats, interval = 25, 100 * time.Millisecond // for longer than idle_timeout
	broker := start(t, "limits.idle_timeout = '2s'\n")
	mute, began := broker.Stomp(), time.Now()
	listening := broker.Stomp("heart-beat:0,100")
	for time.Since(began) < beats*interval {
		listening.ExpectHeartBeat()
	}
	listening.Do(send("m"))
	mute.Do(send("m"))
}

func TestClientIsDroppedOnlyAfterThreeSilentIntervals(t *testing.T) {
	const interval = time.Second
	broker := start(t, "")
	peer := broker.Stomp("heart-beat:1000,100")
	peer.Do(send("m"), subscribe("ack:client"))
	peer.ExpectText("m")
	// The broker's beats pace the client's, for longer than silence may last.
	var lastBeat time.Time
	for began := time.Now(); time.Since(began) < 4*interval; {
		peer.ExpectHeartBeat()
		lastBeat = time.Now()
		peer.Write("\n")
	}
	peer.ExpectError("heart-beat")
	NotBefore(t, lastBeat, 3*interval)
	subscriber(broker).ExpectText("m", "redelivered:true")
}

// Browsers slow the timers of hidden pages.
func TestSilentWebSocketOutlastsASilentSocket(t *testing.T) {
	broker := start(t, "")
	page := NewStompPeer(t, dialWebSocket(t, "ws://"+broker.HTTPAddress, nil)).Connect("heart-beat:100,0")
	broker.Stomp("heart-beat:400,0").ExpectError("heart-beat")
	page.Do(send("m"))
}
