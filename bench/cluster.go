package main

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// startCluster runs three members until the scenario ends, and returns them with the leader first.
func (h *harness) startCluster(ctx context.Context) ([]*broker, error) {
	names := []string{"a", "b", "c"}
	members, addresses := make([]*broker, len(names)), make([]string, len(names))
	for index, name := range names {
		b, err := h.plan(ctx, towline)
		if err != nil {
			return nil, err
		}
		h.cleanups = append(h.cleanups, b.discard)
		members[index], addresses[index] = b, fmt.Sprintf("%s = %q", name, b.endpoint(2))
	}
	shared := fmt.Sprintf("[cluster]\nmembers = { %s }\nsecret = %q\n", strings.Join(addresses, ", "), rand.Text())
	for index, b := range members {
		if err := errors.Join(b.configure(fmt.Sprintf("name = %q\n%s", names[index], shared)), b.spawn()); err != nil {
			return nil, err
		}
	}
	// None is ready before it has a majority, so all are started before any is awaited.
	for _, b := range members {
		if err := b.awaitService(ctx, time.Now()); err != nil {
			return nil, err
		}
		b.cluster = members
	}
	var status struct{ Leader string }
	answer, err := members[0].get(ctx, "/api/v1/cluster")
	if err == nil {
		err = json.Unmarshal(answer, &status)
	}
	leader := slices.Index(names, status.Leader)
	if leader < 0 {
		return nil, members[0].blame(errors.Join(fmt.Errorf("the cluster names no leader in %q", answer), err))
	}
	members[0], members[leader] = members[leader], members[0]
	return members, nil
}

func compareCluster(ctx context.Context, h *harness, r *report) error {
	const atLeader, atFollower = towline + ", clients at the leader", towline + ", clients at a follower"
	w := h.standard("compare")
	peers, err := h.entries(ctx, w, rabbitmq)
	if err != nil && !errors.Is(err, errLeftOut) {
		return err
	}
	members, err := h.startCluster(ctx)
	if err != nil {
		return err
	}
	results, err := h.contest(ctx, r, append([]entry{members[0].entry(atLeader, w), members[1].entry(atFollower, w)}, peers...)...)
	if err != nil {
		return err
	}
	quorum := results.of(rabbitmq).rate
	r.atLeast("Rate with the clients at the leader, against one RabbitMQ node", results.of(atLeader).rate/quorum, 3, times)
	r.figure("The same with the clients at a follower", results.of(atFollower).rate/quorum, times)
	r.plotRates(results, atLeader, rabbitmq)
	return nil
}
