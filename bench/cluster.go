package main

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/towline-mq/towline/client"
)

// startCluster runs three members until the scenario ends, and returns them with the leader first.
func (h *harness) startCluster(ctx context.Context, product, config string) ([]*broker, error) {
	names := []string{"a", "b", "c"}
	members, addresses := make([]*broker, len(names)), make([]string, len(names))
	for index, name := range names {
		b, err := h.plan(ctx, product)
		if err != nil {
			return nil, err
		}
		h.cleanups = append(h.cleanups, b.discard)
		b.member = name
		members[index], addresses[index] = b, fmt.Sprintf("%s = %q", name, b.endpoint(2))
	}
	shared := fmt.Sprintf("[cluster]\nmembers = { %s }\nsecret = %q\n", strings.Join(addresses, ", "), rand.Text())
	for _, b := range members {
		if err := errors.Join(b.configure(fmt.Sprintf("name = %q\n%s\n%s", b.member, config, shared)), b.spawn()); err != nil {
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
	return members, putLeaderFirst(ctx, members)
}

func putLeaderFirst(ctx context.Context, members []*broker) error {
	var status struct{ Leader string }
	answer, err := members[0].get(ctx, "/api/v1/cluster")
	if err == nil {
		err = json.Unmarshal(answer, &status)
	}
	leader := slices.IndexFunc(members, func(b *broker) bool { return b.member == status.Leader })
	if leader < 0 {
		return members[0].blame(errors.Join(fmt.Errorf("the cluster names no leader in %q", answer), err))
	}
	members[0], members[leader] = members[leader], members[0]
	return nil
}

func failover(ctx context.Context, h *harness, r *report) error {
	members, err := h.startCluster(ctx, towline, "")
	if err != nil {
		return err
	}
	r.row("Until the next confirmed send", "Median", "Longest")
	for _, fault := range []struct {
		name   string
		client int
		strike func(*os.Process)
	}{{"Killed, with the client at the leader", 0, killGroup}, {"Frozen, with the client at a follower", 1, freezeGroup}} {
		gaps := make([]float64, 3*h.rounds)
		for round := range gaps {
			if gaps[round], err = timeFailover(ctx, members[0], members[fault.client], fault.strike); err != nil {
				return members[1].blame(err)
			}
			if err := errors.Join(members[0].crash(ctx), putLeaderFirst(ctx, members)); err != nil {
				return err
			}
		}
		r.row(fault.name, seconds(median(gaps)), seconds(slices.Max(gaps)))
		r.atMost(fmt.Sprintf("%s: the longest of %d", fault.name, len(gaps)), slices.Max(gaps), 2, seconds)
	}
	r.note("Three members have the default election timeout. The time includes the Go client's new connection.")
	return nil
}

func timeFailover(ctx context.Context, leader, entrance *broker, strike func(*os.Process)) (float64, error) {
	connection, err := client.Dial(ctx, entrance.url(), nil)
	if err != nil {
		return 0, err
	}
	defer func() { _ = connection.Close(ctx) }()
	message := &client.Message{Body: make([]byte, kib)}
	sender, err := connection.NewSender(ctx, "failover")
	if err == nil {
		err = sender.Send(ctx, message)
	}
	if err != nil {
		return 0, err
	}
	struckAt := time.Now()
	strike(leader.process.command.Process)
	// A signal takes a moment, and until then the leader would still confirm.
	if err = pause(ctx, 20*time.Millisecond); err == nil {
		err = sender.Send(ctx, message)
	}
	return time.Since(struckAt).Seconds(), err
}

func compareCluster(ctx context.Context, h *harness, r *report) error {
	const atLeader, atFollower = towline + ", clients at the leader", towline + ", clients at a follower"
	w := h.standard("compare")
	peers, err := h.entries(ctx, w, rabbitmq)
	if err != nil && !errors.Is(err, errLeftOut) {
		return err
	}
	members, err := h.startCluster(ctx, towline, "")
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
