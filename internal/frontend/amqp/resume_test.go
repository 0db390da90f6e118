package amqpfront_test

import (
	"testing"

	"github.com/towline-mq/towline/internal/amqp"
)

func TestAResumedTransferWithAnUnknownTagIsNotStored(t *testing.T) {
	b := start(t, setup{})
	p := b.peer()
	handle := p.sender("q")
	p.send(amqp.Transfer{Handle: handle, Resume: true}, encode("resumed"))
	p.expectAccepted(p.outcome(p.send(amqp.Transfer{Handle: handle}, encode("new"))))
	b.expectQueue("q", "new")
}
