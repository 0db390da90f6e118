package engine_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/towline-mq/towline/internal/engine"
	"github.com/towline-mq/towline/internal/policy"
	"github.com/towline-mq/towline/internal/store/simdisk"
)

func TestASelectorMissesNoMessageThatItCouldNotReadAtFirst(t *testing.T) {
	r := newRig(t, 1, policy.Default())
	producer := r.producer(r.connect("p"), "q")
	var sent, got []int
	// They take more than the cache holds.
	for number := range 40 {
		r.Send(producer, r.numbered(number, "red", 8000))
		sent = append(sent, number)
	}
	r.settle()
	r.crash()

	failures := 0
	r.disk.SetHook(func(operation simdisk.Operation) error {
		if operation.Changes() || failures > 0 {
			return nil
		}
		failures++
		return errors.New("too many open files")
	})
	r.grant(r.consumer(r.connect("c"), nil, "q", "color = 'red'"), 100)
	events := r.settle()
	r.advance(r.NextTimer() - r.now)
	for _, event := range only(append(events, r.settle()...), engine.Delivered) {
		got = append(got, r.numberOf(&event))
	}
	if failures != 1 || !slices.Equal(got, sent) {
		t.Errorf("after %d failed reads the consumer got %v", failures, got)
	}
}
