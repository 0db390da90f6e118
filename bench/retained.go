package main

import (
	"context"
	"encoding/json"
	"fmt"
)

const retainEverything = "[[policy]]\nmatch = \"news\"\nretain = \"72h\"\n"

func retainedMessages(ctx context.Context, h *harness, r *report) error {
	b, err := h.plan(ctx, towline)
	if err != nil {
		return err
	}
	defer b.discard()
	if err := b.configure(retainEverything); err != nil {
		return err
	}
	if err := b.boot(ctx); err != nil {
		return err
	}
	emptyStart := b.startup.Seconds()
	count := h.scaled(deepBacklog)
	w := h.passing("news", count)
	w.Topic, w.Source = true, "topic://news::live"
	pass, err := b.measure(ctx, "pass", w)
	if err != nil {
		return err
	}
	restart, restartedMemory, err := b.restartRepeatedly(ctx)
	if err != nil {
		return err
	}
	if err := b.requireRetained(ctx, "news", count); err != nil {
		return b.blame(err)
	}
	r.figure("Sent, consumed and retained, 1 KiB", pass.rate, perSecond)
	r.atMost("Peak memory", max(pass.memory, restartedMemory), deepMemory, size)
	r.atMost("Added to a restart after kill -9", restart-emptyStart, 3, seconds)
	return nil
}

func (b *broker) requireRetained(ctx context.Context, topic string, count int64) error {
	answer, err := b.get(ctx, "/api/v1/topics/"+topic)
	if err != nil {
		return err
	}
	var shown struct{ Retention struct{ Messages int64 } }
	if err := json.Unmarshal(answer, &shown); err != nil {
		return err
	}
	if shown.Retention.Messages != count {
		return fmt.Errorf("the topic retains %d messages of %d", shown.Retention.Messages, count)
	}
	return nil
}
