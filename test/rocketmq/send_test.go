package rocketmq

import (
	"bytes"
	"compress/zlib"
	"fmt"
	"io"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"

	. "github.com/towline-mq/towline/test/harness"
)

func TestAConfirmedSendHasItsTrueOffsetAndSurvivesACrash(t *testing.T) {
	broker := start(t, "")
	peer := broker.Rocket("a")
	var calls []RocketCall
	for _, body := range Labels("m", 40) {
		// An application that sends one message object again keeps its key.
		calls = append(calls, peer.Start(RocketSend("orders", 2, body, "UNIQ_KEY=same", "TAGS=A", "KEYS=k l", "WAIT=true").With("h", -7).With("g", 1234)))
	}
	var ids []string
	for offset, call := range calls {
		answer := call.Expect(0)
		Equal(t, "the queue and the offset", [2]int{answer.Number("queueId"), answer.Number("queueOffset")}, [2]int{2, offset})
		ids = append(ids, answer.Fields["msgId"])
	}
	broker.Restart()
	for offset, got := range broker.Rocket("a").Expect(numbered(orders, 2).Peek(0), Labels("m", 40)...) {
		Equal(t, "the properties", got.Properties, map[string]string{"UNIQ_KEY": "same", "TAGS": "A", "KEYS": "k l", "CLUSTER": "DefaultCluster"})
		Equal(t, "the fields", fmt.Sprint(got.Topic, got.Queue, got.Offset, got.Flag, got.BornTime, [4]byte(got.BornHost[:4])), fmt.Sprint("orders", 2, offset, -7, 1234, [4]byte{127, 0, 0, 1}))
		Equal(t, "the position", fmt.Sprintf("%016X", got.Position), ids[offset][16:])
	}
}

func TestASendWithWordsAndAOneWaySendAreStored(t *testing.T) {
	peer := start(t, "").Rocket("a")
	peer.Tell(send("one-way"))
	peer.Do(RocketRequest(10, RocketFields{"topic": "orders", "queueId": 0, "properties": "TAGS\x01A"}, []byte("words")))
	Equal(t, "the tag", peer.Expect(orders.Peek(0), "one-way", "words")[1].Properties["TAGS"], "A")
}

func TestABatchIsStoredWholeAtConsecutiveOffsetsOrNotAtAll(t *testing.T) {
	peer := start(t, "").Rocket("a")
	peer.Do(send("before"))
	peer.Start(RocketBatch("orders", 0, RocketEntry("lost"), RocketEntry("bad", "DELAY=soon"), RocketEntry("lost"))).Expect(13, "DELAY")
	peer.Start(RocketBatch("orders", 0, RocketEntry("lost"), RocketEntry("bad", "JMSXGroupID="+strings.Repeat("g", 300)))).Expect(13, "256")
	peer.Start(RocketBatch("orders", 0, RocketEntry("lost"), RocketEntry("cut")[:20])).Expect(13, "batch")

	// So many short entries take more than one read's share of the memory.
	bodies := append(Labels("m", 9000), string(Body("large", 1<<20)))
	var entries [][]byte
	for _, body := range bodies {
		entries = append(entries, RocketEntry(body))
	}
	batch, after := peer.Start(RocketBatch("orders", 0, entries...)), peer.Start(RocketSend("orders", 1, "after"))
	answer := batch.Expect(0)
	after.Expect(0)
	Equal(t, "the first offset", answer.Number("queueOffset"), 1)
	ids := strings.Split(answer.Fields["msgId"], ",")
	for index, got := range peer.Expect(orders.Peek(1), bodies...) {
		Equal(t, "the position", fmt.Sprintf("%016X", got.Position), ids[index][16:])
	}
}

// compressed returns a send whose body one of the three codecs has compressed.
func compressed(t *testing.T, codec int, body io.Reader) RocketFrame {
	t.Helper()
	var wire bytes.Buffer
	var writer io.WriteCloser
	switch codec {
	case 1:
		writer = lz4.NewWriter(&wire)
	case 2:
		writer, _ = zstd.NewWriter(&wire)
	default:
		writer, _ = zlib.NewWriterLevel(&wire, zlib.BestSpeed)
	}
	_, err := io.Copy(writer, body)
	Check(t, err)
	Check(t, writer.Close())
	return send(wire.String()).With("f", 1|codec<<8)
}

func TestACompressedBodyReachesEveryProtocolExpanded(t *testing.T) {
	broker := start(t, "")
	peer, receiver := broker.Rocket("a"), broker.Connect().Receiver("topic://orders::all")
	for codec := range 4 {
		for _, size := range []int{5000, 2 << 20} {
			body := strings.Repeat(strconv.Itoa(codec), size)
			offset := peer.Do(compressed(t, codec, strings.NewReader(body))).Number("queueOffset")
			Equal(t, "the flags", peer.Expect(orders.Peek(offset), body)[0].SysFlag, 0)
			Equal(t, "the body over AMQP", string(receiver.Next().GetData()), body)
		}
	}
}

func TestABodyThatCannotBeExpandedCostsOnlyItsRequest(t *testing.T) {
	broker := start(t, "")
	peer := broker.Rocket("a")
	for codec := 1; codec <= 3; codec++ {
		peer.Start(compressed(t, codec, bytes.NewReader(make([]byte, 17<<20)))).Expect(13, "without compression")
		peer.Start(send("not compressed at all").With("f", 1|codec<<8)).Expect(13, "expanded")
		for _, size := range []int{1000, 1 << 20} {
			cut := compressed(t, codec, Stream("cut", size))
			cut.Body = cut.Body[:len(cut.Body)*3/4]
			peer.Start(cut).Expect(13, "expanded")
		}
	}
	peer.Start(send("m").With("f", 1|5<<8)).Expect(13, "codec")
	Equal(t, "the next offset", peer.Do(send("m")).Number("queueOffset"), 0)
	broker.AwaitNoFiles("*.blob")
}

func TestADelayedMessageGetsItsOffsetWhenItIsDue(t *testing.T) {
	peer := start(t, "").Rocket("a")
	began := time.Now()
	for _, property := range []string{"DELAY=1", "TIMER_DELAY_SEC=1", "TIMER_DELAY_MS=1000", fmt.Sprint("TIMER_DELIVER_MS=", began.UnixMilli()+1000)} {
		Equal(t, "the queue", peer.Do(RocketSend("orders", 3, "late", property)).Number("queueId"), 3)
	}
	for _, got := range peer.Expect(numbered(orders, 3).LitePull(0, "*"), "late", "late", "late", "late") {
		Equal(t, "it was stored when due", got.StoreTime >= began.UnixMilli()+1000, true)
	}
	peer.Do(send("much later", "DELAY=18"))
	Equal(t, "the offset", peer.Do(send("now", "DELAY=0")).Number("queueOffset"), 0)
}

func TestAFullTopicRefusesASendBeforeItsClientGivesUp(t *testing.T) {
	peer := start(t, Policy("orders", "max_messages = 2")).Rocket("a").Join("billing", "orders", "*")
	sendAll(peer, "m1", "m2")
	blocked := peer.Start(send("refused"))
	peer.Do(RocketSend("other", 0, "passes"))
	blocked.Expect(14, "full")
	peer.Do(orders.Commit(2))
	peer.Do(send("m3"))
	peer.Expect(orders.Pull(2), "m3")
}
