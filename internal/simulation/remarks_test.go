package simulation

import (
	"strconv"

	"github.com/towline-mq/towline/internal/amqp"
	"github.com/towline-mq/towline/internal/queue"
)

var annotationKeys = [...]amqp.Symbol{"x-first", "x-second"}

// remarks is what consumers have said of a message. Each value is the number of the change that gave it, or 0.
type remarks struct {
	annotations [len(annotationKeys)]int64
	rejection   int
}

// remark returns what a consumer says with an outcome, which may be nil, and notes it in the model.
func (w *world) remark(m *message, outcome queue.Outcome) *queue.Remarks {
	number := w.changes + 1
	switch {
	case outcome == queue.Accept || w.random.IntN(3) == 0:
		return nil
	case outcome == queue.Reject:
		m.remarks.change(&w.history, func(said *remarks) { said.rejection = number })
		return &queue.Remarks{Rejection: rejectionOf(number)}
	}
	key := w.random.IntN(len(annotationKeys))
	m.remarks.change(&w.history, func(said *remarks) { said.annotations[key] = int64(number) })
	encoded, err := amqp.AppendValue(nil, amqp.Map{{Key: annotationKeys[key], Value: int64(number)}})
	w.must(err)
	return &queue.Remarks{Annotations: encoded}
}

func rejectionOf(number int) queue.Rejection {
	if number == 0 {
		return queue.Rejection{}
	}
	return queue.Rejection{Condition: "app:" + strconv.Itoa(number), Description: "rejection " + strconv.Itoa(number)}
}

// judgeAnnotations takes those that a message has shown, in any queue.
func (w *world) judgeAnnotations(m *message, shown *queue.Remarks) {
	var got remarks
	if shown != nil && len(shown.Annotations) > 0 {
		w.count("annotations kept")
		decoded, _, err := amqp.Decode(shown.Annotations)
		w.must(err)
		for _, entry := range decoded.(amqp.Map) {
			for index, key := range annotationKeys {
				if entry.Key == key {
					got.annotations[index] = entry.Value.(int64)
				}
			}
		}
	}
	if w.forgettable(m) && got == (remarks{}) {
		m.remarks.candidates = append(m.remarks.states(), got)
	}
	if !m.remarks.narrow(func(said remarks) bool { return said.annotations == got.annotations }) {
		w.violate("%v has the annotations %v", m, got.annotations)
	}
}

// judgeRemarks takes a message that is in a queue. Only a held one and a dead letter have a rejection.
func (w *world) judgeRemarks(each *listed) {
	m, got := each.known, each.Attempts.Rejection()
	w.judgeAnnotations(m, each.Attempts.Remarks)
	switch origin := each.Origin; {
	case origin != nil && origin.Reason != queue.Moved:
		got = origin.Rejection
	case each.state != "held" && got == (queue.Rejection{}):
		return
	}
	if got != (queue.Rejection{}) {
		w.count("rejection kept")
	}
	if !m.remarks.narrow(func(said remarks) bool { return rejectionOf(said.rejection) == got }) {
		w.violate("%v has the rejection %q", m, got)
	}
}
