package stompfront

import (
	"strings"

	"github.com/towline-mq/towline/internal/stomp"
)

// receipt is what a frame asks for.
type receipt struct {
	id    string
	asked bool
}

func receiptOf(frame *stomp.Frame) receipt {
	id, asked := frame.Headers.Lookup(receiptHeader)
	return receipt{strings.Clone(id), asked}
}

func (r receipt) headers() stomp.Headers {
	if !r.asked {
		return nil
	}
	return stomp.Headers{{Name: "receipt-id", Value: r.id}}
}

// receipts numbers the frames that are not yet answered, and sends their receipts in the order of the
// frames. One that fails is never complete, so no later receipt is sent.
type receipts struct {
	output *output
	// first is the number of queue[0].
	first uint64
	queue []expected
}

type expected struct {
	receipt
	complete bool
}

func (r *receipts) waiting() int { return len(r.queue) }

// next returns the number that the next frame will get.
func (r *receipts) next() uint64 { return r.first + uint64(len(r.queue)) }

func (r *receipts) expect(wanted receipt) (number uint64) {
	number = r.next()
	r.queue = append(r.queue, expected{receipt: wanted})
	return number
}

func (r *receipts) of(number uint64) receipt { return r.queue[number-r.first].receipt }

func (r *receipts) complete(number uint64) {
	r.queue[number-r.first].complete = true
	for len(r.queue) > 0 && r.queue[0].complete {
		r.send(r.queue[0].receipt)
		r.queue[0] = expected{}
		r.queue = r.queue[1:]
		r.first++
	}
}

func (r *receipts) send(due receipt) {
	if due.asked {
		r.output.control(stomp.Receipt, due.headers())
	}
}
