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

// receipts numbers the frames that are not answered at once, and sends their receipts in the order of the
// frames. One that fails is never complete, so no later receipt is sent.
type receipts struct {
	output *output
	// next is the number that the next frame gets, and oldest the first that is not complete.
	next, oldest uint64
	incomplete   map[uint64]receipt
	// owed has the receipts that were asked for and are not yet sent, in order.
	owed []owedReceipt
	// idsSize is the length of their ids.
	idsSize int
	// crowded says that a burst has grown the tables.
	crowded bool
}

type owedReceipt struct {
	receipt
	number uint64
}

// waiting counts the frames that take memory. It is 0 only if every frame is complete.
func (r *receipts) waiting() int { return max(len(r.incomplete), len(r.owed)) }

func (r *receipts) memory() int {
	return len(r.incomplete)*incompleteSize + len(r.owed)*owedSize + r.idsSize
}

func (r *receipts) expect(wanted receipt) (number uint64) {
	number = r.next
	r.next++
	if r.incomplete == nil {
		r.incomplete = map[uint64]receipt{}
	}
	r.incomplete[number] = wanted
	if wanted.asked {
		r.owed = append(r.owed, owedReceipt{wanted, number})
		r.idsSize += len(wanted.id)
	}
	const keptFrames = 8
	r.crowded = r.crowded || r.waiting() > keptFrames
	return number
}

func (r *receipts) complete(number uint64) {
	delete(r.incomplete, number)
	for ; r.oldest < r.next; r.oldest++ {
		if _, waits := r.incomplete[r.oldest]; waits {
			break
		}
	}
	for len(r.owed) > 0 && r.owed[0].number < r.oldest {
		r.send(r.owed[0].receipt)
		r.idsSize -= len(r.owed[0].id)
		r.owed[0] = owedReceipt{}
		r.owed = r.owed[1:]
	}
	if r.crowded && r.waiting() == 0 {
		r.incomplete = nil
		r.owed = nil
		r.crowded = false
	}
}

func (r *receipts) send(due receipt) {
	if due.asked {
		r.output.control(stomp.Receipt, due.headers())
	}
}
