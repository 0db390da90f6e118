package engine_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/towline-mq/towline/internal/policy"
)

// workOfSend returns the work of taking in one send of a color, up to its being applied.
func (r *rig) workOfSend(address, color string) uint64 {
	producer := r.producer(r.connect(""), address)
	r.settle()
	before := r.Work()
	r.Send(producer, r.numbered(1, color, 1))
	r.flush()
	return r.Work() - before
}

func TestMatchingSpendsWhatItsFiltersCost(t *testing.T) {
	const filters = 100
	for _, address := range []string{"topic://t", "queue://q"} {
		r := newRig(t, 1, policy.Default())
		client := r.connect("a")
		for index := range filters {
			r.consumer(client, index, address, fmt.Sprintf("color LIKE '%%a_%d%%'", index))
		}
		if work := r.workOfSend(address, "red"); work < filters || work > 3*filters {
			t.Errorf("%s: a short value cost %d units", address, work)
		}
		if work := r.workOfSend(address, strings.Repeat("red", 100)); work < 10*filters {
			t.Errorf("%s: a long value cost %d units", address, work)
		}
	}
}
