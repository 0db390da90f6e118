package amqpfront_test

import (
	"bytes"
	"slices"
	"testing"
	"time"

	"github.com/towline-mq/towline/internal/amqp"
	"github.com/towline-mq/towline/internal/gateway"
)

func TestRelayNamesARefusedMessageByItsTag(t *testing.T) {
	p := start(t, setup{}).peer()
	handle := p.sender("")
	expectTag := func(refusal *amqp.Error, want string) {
		t.Helper()
		p.expectCondition(refusal, amqp.ConditionInvalidField, "no address")
		if got, _ := refusal.Info["delivery-tag"].([]byte); string(got) != want {
			t.Errorf("got the details %v, want the tag %q", refusal.Info, want)
		}
	}
	small := p.send(amqp.Transfer{Handle: handle, DeliveryTag: []byte("small")}, encode("lost"))
	large := p.send(amqp.Transfer{Handle: handle, DeliveryTag: []byte("large")}, encode(largeText(300<<10)))
	states := p.outcomes(2)
	expectTag(states[small].Error, "small")
	expectTag(states[large].Error, "large")
	p.send(amqp.Transfer{Handle: handle, DeliveryTag: []byte("settled"), Settled: true}, encode("lost"))
	expectTag(expect[*amqp.Detach](p).Error, "settled")
}

func TestUploadInTheLongestFramesIsPaced(t *testing.T) {
	b := start(t, setup{})
	p := b.peer()
	handle := p.sender("q")
	p.sender("other")
	text := largeText(3 << 20)
	transfer := amqp.Transfer{Handle: handle, HasDeliveryID: true, HasMessageFormat: true, More: true}
	pieces := slices.Collect(slices.Chunk(encode(text), maxFrameSize-100))
	for _, piece := range pieces[:2] {
		p.write(must(amqp.AppendFrame(nil, amqp.Frame{Body: &transfer, Payload: piece})))
	}
	if window := expect[*amqp.Flow](p).IncomingWindow; window > 1 {
		t.Errorf("the window is %d frames of over 1 MiB", window)
	}
	transfer.More = false
	p.write(must(amqp.AppendFrame(nil, amqp.Frame{Body: &transfer, Payload: pieces[2]})))
	p.expectAccepted(p.outcome(0))
	b.expectQueue("q", text)
}

func TestFrameSlowerThanTheUploadTimeoutIsNotCutOff(t *testing.T) {
	const timeout = 500 * time.Millisecond
	onAFakeClock(t, setup{Options: gateway.Options{UploadTimeout: timeout}}, func(_ *testing.T, b *testBroker) {
		p := b.peer()
		handle, wire := p.sender("q"), encode(string(bytes.Repeat([]byte("x"), 1000)))
		id := p.send(amqp.Transfer{Handle: handle, More: true}, wire[:100])
		frame := must(amqp.AppendFrame(nil, amqp.Frame{Body: &amqp.Transfer{Handle: handle}, Payload: wire[100:]}))
		for piece := range slices.Chunk(frame, len(frame)/100) {
			time.Sleep(timeout / 50)
			p.write(piece)
		}
		p.expectAccepted(p.outcome(id))
	})
}
