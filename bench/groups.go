package main

import (
	"context"
	"fmt"
	"time"

	"github.com/towline-mq/towline/client"
	"github.com/towline-mq/towline/internal/load"
)

const manyGroups = 10_000

// grouped is the standard workload with eight consumers. The scale leaves the number of groups alone.
func (h *harness) grouped(destination string, groups, orderingGroups int) load.Workload {
	w := h.standard(destination)
	w.Consumers, w.Groups, w.OrderingGroups = 8, groups, orderingGroups
	return w
}

func groupRate(ctx context.Context, h *harness, r *report) error {
	b, err := h.start(ctx, towline)
	if err != nil {
		return err
	}
	results, err := h.contest(ctx, r,
		b.entry("no groups", h.grouped("plain", 0, 0)),
		b.entry("message groups", h.grouped("grouped", manyGroups, 0)),
		b.entry("ordering groups", h.grouped("ordered", 0, manyGroups)))
	if err != nil {
		return err
	}
	plain := results["no groups"].rate
	r.atLeast("10,000 message groups, against none", results["message groups"].rate/plain, 0.8, percent)
	r.atLeast("10,000 ordering groups, against none", results["ordering groups"].rate/plain, 0.5, percent)
	r.note("Each workload has eight consumers.")
	return nil
}

func blockedGroup(ctx context.Context, h *harness, r *report) error {
	for _, kind := range []struct {
		name                   string
		groups, orderingGroups int
	}{{"Message group", 1, 0}, {"Ordering group", 0, 1}} {
		b, err := h.start(ctx, towline)
		if err != nil {
			return err
		}
		fill := h.sending("blocked", h.scaled(million))
		fill.Groups, fill.OrderingGroups = kind.groups, kind.orderingGroups
		if err := b.passBlockedGroup(ctx, r, kind.name, fill); err != nil {
			return err
		}
		b.discard()
	}
	return nil
}

func (b *broker) passBlockedGroup(ctx context.Context, r *report, kind string, fill load.Workload) error {
	h := b.harness
	if _, err := b.measure(ctx, "fill", fill); err != nil {
		return err
	}
	connection, err := client.Dial(ctx, b.url(), nil)
	if err != nil {
		return b.blame(err)
	}
	defer func() { _ = connection.Close(ctx) }()
	if err := holdFirst(ctx, connection, fill.Address); err != nil {
		return b.blame(fmt.Errorf("taking the group's first message: %w", err))
	}

	// Each run has groups of its own, and fails if it is given a message of the blocked one.
	probe := h.standard(fill.Address)
	probe.Groups, probe.OrderingGroups, probe.Rate = fill.Groups, fill.OrderingGroups, 100
	first := probe
	began := time.Now()
	var attaching time.Duration
	first.Count, first.OnStart = 1, func() { attaching = time.Since(began) }
	opening, err := b.drive(ctx, first)
	if err != nil {
		return b.blame(err)
	}
	later, err := b.measure(ctx, "other group", probe)
	if err != nil {
		return err
	}

	// A consumer with credit and nothing that it may take is what would make a dispatcher spin.
	if _, err := connection.NewReceiver(ctx, fill.Address, &client.ReceiverOptions{Prefetch: 1000}); err != nil {
		return b.blame(err)
	}
	cpu, err := b.idleCPU(ctx)
	if err != nil {
		return b.blame(err)
	}
	r.figure(kind+": connecting a second consumer and a producer", attaching.Seconds(), seconds)
	r.atMost(kind+": another group's first message", opening.EndToEnd.Max.Seconds(), 0.01, seconds)
	r.atMost(kind+": p99 of another group's messages", later.p99, 0.01, seconds)
	r.atMost(kind+": share of one core while waiting", cpu, 0.005, percent)
	return nil
}

// holdFirst takes one message, and neither settles it nor asks for more.
func holdFirst(ctx context.Context, connection *client.Connection, address string) error {
	receiver, err := connection.NewReceiver(ctx, address, nil)
	if err == nil {
		_, err = receiver.Receive(ctx)
	}
	return err
}
