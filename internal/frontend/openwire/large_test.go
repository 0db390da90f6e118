package openwirefront_test

import (
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/towline-mq/towline/internal/budget"
	"github.com/towline-mq/towline/internal/budget/budgettest"
	"github.com/towline-mq/towline/internal/message"
	"github.com/towline-mq/towline/internal/openwire"
)

// contents returns one of each type, of about a size. Their strings change in size when they are stored.
func contents(size int) map[openwire.Type][]byte {
	text := strings.Repeat("rope \x00😀", size/13)
	modified := openwire.AppendModified(nil, text)
	inStream := append(openwire.AppendToken(nil, openwire.TagBigString, uint64(len(modified))), modified...)
	return map[openwire.Type][]byte{
		openwire.TypeTextMessage:   append(binary.BigEndian.AppendUint32(nil, uint32(len(modified))), modified...),
		openwire.TypeBytesMessage:  []byte(text),
		openwire.TypeObjectMessage: []byte("\xAC\xED" + text),
		openwire.TypeMapMessage:    openwire.AppendMap(nil, map[string]any{"a": []any{int32(1), map[string]any{"b": text}}, "c": true}),
		openwire.TypeStreamMessage: openwire.AppendValue(inStream, 1.5),
	}
}

func TestLargeMessagesOfEachTypeComeBack(t *testing.T) {
	withPipes(t, func(b *pipedBroker) {
		sender, receiver := b.connect(0), b.connect(0).subscribe()
		for _, size := range []int{100<<10 - 200, 100<<10 + 20, 2 << 20} {
			for kind, content := range contents(size) {
				sent := sender.message(kind, content)
				for _, form := range []*openwire.Message{sent, compressed(sent, zlib.BestSpeed), compressed(sent, zlib.NoCompression)} {
					sender.do(form)
					receiver.receive(sent)
				}
			}
		}
		receiver.do(&openwire.RemoveInfo{Object: receiver.consumer})
		time.Sleep(time.Minute)
		b.expectBlobs(0)
	})
}

func TestARefusedLargeMessageCostsOnlyItself(t *testing.T) {
	withPipes(t, func(b *pipedBroker) {
		c := b.connect(0)
		large := make([]byte, 1<<20)
		changed := func(content []byte, change func(*openwire.Message)) *openwire.Message {
			m := c.message(openwire.TypeBytesMessage, content)
			change(m)
			return m
		}
		longHead := func(m *openwire.Message) { m.Properties = openwire.AppendMap(nil, map[string]any{"long": large}) }
		for _, each := range []struct {
			words   string
			message *openwire.Message
		}{
			{"max_message_size", c.message(openwire.TypeBytesMessage, make([]byte, messageLimit+1))},
			{"max_message_size", c.message(openwire.TypeBytesMessage, make([]byte, messageLimit-10))},
			{"max_message_size", compressed(c.message(openwire.TypeBytesMessage, make([]byte, messageLimit)), zlib.BestSpeed)},
			{"max_message_size", compressed(c.message(openwire.TypeStreamMessage, make([]byte, 2*messageLimit)), zlib.BestSpeed)},
			{"max_header_size", changed(nil, longHead)},
			{"max_header_size", changed(large, longHead)},
			{"max_header_size", changed(large, func(m *openwire.Message) {
				m.Transaction = openwire.TransactionID{Kind: openwire.TypeXATransactionID, Global: string(large)}
			})},
			{"no zlib stream", changed(large, func(m *openwire.Message) { m.Compressed = true })},
			{"properties", changed(large, func(m *openwire.Message) { m.Properties = []byte{1} })},
			{"producer is not open", changed(large, func(m *openwire.Message) { m.Producer.Value++ })},
			{"BytesMessage", c.message(openwire.TypeBlobMessage, large)},
			{"bytes follow", c.message(openwire.TypeTextMessage, large)},
		} {
			c.write(c.frameOf(each.message))
			c.expectRefusal(each.words)
		}
		b.expectBlobs(0)
		sent := c.message(openwire.TypeBytesMessage, large)
		c.do(sent)
		b.expectBlobs(1)
		c.subscribe().receive(sent)
	})
}

func TestAContentThatOverrunsItsFrameCostsOnlyItself(t *testing.T) {
	withPipes(t, func(b *pipedBroker) {
		c := b.connect(0)
		frame := c.frameOf(c.message(openwire.TypeBytesMessage, make([]byte, 1<<20)))
		frame = frame[:len(frame)-1000]
		openwire.SetFrameSize(frame, int64(len(frame)))
		c.write(frame)
		c.expectRefusal("past the end")
		c.do(&openwire.Flush{})
	})
}

func TestALargeSendGivesBackItsWindow(t *testing.T) {
	withPipes(t, func(b *pipedBroker) {
		c := b.connect(0)
		sent := c.message(openwire.TypeBytesMessage, make([]byte, 1<<20))
		for _, m := range []*openwire.Message{sent, compressed(sent, zlib.BestSpeed)} {
			c.write(openwire.Append(nil, m))
			if got := expect[*openwire.ProducerAck](c).Size; got != m.WindowSize() {
				b.t.Errorf("%d bytes come back, and not %d", got, m.WindowSize())
			}
		}
	})
}

func TestASendIsNotOvertakenWhileItIsInflated(t *testing.T) {
	withPipes(t, func(b *pipedBroker) {
		c := b.connect(0)
		first, second := c.message(openwire.TypeBytesMessage, make([]byte, 4<<20)), c.message(openwire.TypeBytesMessage, []byte("small"))
		c.write(append(c.frameOf(compressed(first, zlib.BestSpeed)), c.frameOf(second)...))
		expect[*openwire.Response](c)
		expect[*openwire.Response](c)
		c.subscribe().receive(first)
		c.receive(second)
	})
}

func TestARefusedLargeMessageFencesItsOrderingGroup(t *testing.T) {
	withPipes(t, func(b *pipedBroker) {
		c := b.connect(0)
		tooLarge, next := c.message(openwire.TypeBytesMessage, make([]byte, messageLimit+1)), c.message(openwire.TypeBytesMessage, []byte("next"))
		tooLarge.Properties = openwire.AppendMap(nil, map[string]any{message.OrderingGroupProperty: "account"})
		next.Properties = tooLarge.Properties
		c.write(append(c.frameOf(tooLarge), c.frameOf(next)...))
		expect[*openwire.ExceptionResponse](c)
		c.expectRefusal("ordering group")
	})
}

func TestAnUploadThatStallsIsGivenUp(t *testing.T) {
	withPipes(t, func(b *pipedBroker) {
		c := b.connect(0)
		frame := c.frameOf(c.message(openwire.TypeBytesMessage, make([]byte, 1<<20)))
		c.write(frame[:len(frame)/2])
		b.expectBlobs(1)
		c.expectRefusal("upload_timeout")
		b.expectBlobs(0)
		c.write(frame[len(frame)/2:][:1])
		if got := expect[*openwire.ConnectionError](c); !strings.Contains(got.Exception.Text, "upload_timeout") {
			b.t.Errorf("the connection ends with %+v", got)
		}
	})
}

func TestAMessageAboveAClientsFrameSizeIsLeftToOthers(t *testing.T) {
	withPipes(t, func(b *pipedBroker) {
		sender, limited := b.connect(0), b.connect(10_000).subscribe()
		var unfit []*openwire.Message
		for _, size := range []int{20_000, 1 << 20} {
			for kind, content := range contents(size) {
				unfit = append(unfit, sender.message(kind, content))
				sender.do(unfit[len(unfit)-1])
			}
		}
		small := sender.message(openwire.TypeBytesMessage, []byte("small"))
		sender.do(small)
		limited.receive(small)
		sender.subscribe()
		for _, each := range unfit {
			sender.receive(each)
		}
	})
}

func TestOtherFramesWaitBehindALargeOne(t *testing.T) {
	withPipes(t, func(b *pipedBroker) {
		c := b.connect(0)
		sent := c.message(openwire.TypeTextMessage, contents(4 << 20)[openwire.TypeTextMessage])
		c.do(sent)
		start := c.subscribe().read(nil, 1000)
		c.write(append(c.frameOf(&openwire.Flush{}), c.frameOf(&openwire.RemoveInfo{Object: c.consumer, LastDelivered: -1})...))
		synctest.Wait()
		c.compare(expectRest[*openwire.MessageDispatch](c, start).Message, sent)
		expect[*openwire.Response](c)
		expect[*openwire.Response](c)
		b.connect(0).subscribe().receive(sent)
	})
}

// crowd and crowdShare are how many clients stop at once, and the most that they may hold.
const crowd, crowdShare = 50, 3 << 20

func TestSendersThatStopInsideAFrameHoldLittleAndFinish(t *testing.T) {
	for name, each := range map[string]struct{ content, headers, properties, missing int }{
		"in a small body":      {content: 90 << 10, missing: 100},
		"in a large body":      {content: 300 << 10, missing: 1000},
		"behind long headers":  {content: 200 << 10, headers: 60 << 10, missing: 1000},
		"in a large one's end": {content: 200 << 10, properties: 100 << 10, missing: 100},
	} {
		t.Run(name, func(t *testing.T) {
			withPipes(t, func(b *pipedBroker) {
				var stopped []*pipedClient
				var frames [][]byte
				var sent *openwire.Message
				for range crowd {
					c := b.connect(0)
					sent = c.message(openwire.TypeMapMessage, contents(each.content)[openwire.TypeMapMessage])
					sent.JMSType = bytes.Repeat([]byte("x"), each.headers)
					sent.CorrelationID = sent.JMSType
					sent.Properties = openwire.AppendMap(nil, map[string]any{"long": make([]byte, each.properties)})
					stopped, frames = append(stopped, c), append(frames, c.frameOf(sent))
				}
				before := budgettest.Heap()
				for index, c := range stopped {
					c.write(frames[index][:len(frames[index])-each.missing])
				}
				synctest.Wait()
				if held := budgettest.Heap() - before; held > crowdShare {
					b.t.Errorf("the stopped clients hold %d bytes", held)
				}
				for index, c := range stopped {
					c.write(frames[index][len(frames[index])-each.missing:])
					expect[*openwire.Response](c)
				}
				receiver := b.connect(0).subscribe()
				for range crowd {
					receiver.receive(sent)
				}
			})
		})
	}
}

func TestReceiversThatStopInsideAFrameHoldLittleAndFinish(t *testing.T) {
	for name, size := range map[string]int{"in the journal": 90 << 10, "in files": 400 << 10} {
		t.Run(name, func(t *testing.T) {
			withPipes(t, func(b *pipedBroker) {
				sender, all := b.connect(0), contents(size)
				var stopped []*pipedClient
				var sent []*openwire.Message
				for len(stopped) < crowd {
					for kind, content := range all {
						stopped, sent = append(stopped, b.connect(0)), append(sent, sender.message(kind, content))
						sender.do(sent[len(sent)-1])
					}
				}
				before := budgettest.Heap()
				var starts [][]byte
				for _, c := range stopped {
					starts = append(starts, c.subscribe().read(nil, openwire.PrefixSize))
				}
				synctest.Wait()
				held, charged := budgettest.Heap()-before, b.Memory.Used(budget.Outgoing)
				if held > 2*crowdShare || held > 2*charged {
					b.t.Errorf("the stopped clients hold %d bytes, and are charged %d", held, charged)
				}
				for index, c := range stopped {
					c.compare(expectRest[*openwire.MessageDispatch](c, starts[index]).Message, sent[index])
				}
			})
		})
	}
}

func TestABurstOfSmallFramesThatInflateComesThroughInOrder(t *testing.T) {
	withPipes(t, func(b *pipedBroker) {
		c := b.connect(0)
		var sent []*openwire.Message
		var frames [][]byte
		for number := range 200 {
			sent = append(sent, c.message(openwire.TypeBytesMessage, bytes.Repeat([]byte{byte(number)}, 90<<10)))
			frames = append(frames, c.frameOf(compressed(sent[number], zlib.BestSpeed)))
		}
		c.write(slices.Concat(frames...))
		for range sent {
			expect[*openwire.Response](c)
		}
		c.subscribe()
		for _, each := range sent {
			c.receive(each)
		}
	})
}

func TestALargeMessageForNowhereTakesNoDisk(t *testing.T) {
	withPipes(t, func(b *pipedBroker) {
		c := b.connect(0)
		m := c.message(openwire.TypeBytesMessage, make([]byte, 1<<20))
		m.Destination.Name = "no\x00name"
		frame := c.frameOf(m)
		c.write(frame[:len(frame)/2])
		b.expectBlobs(0)
		c.write(frame[len(frame)/2:])
		c.expectRefusal("control")
	})
}
