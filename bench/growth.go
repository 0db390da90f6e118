package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/towline-mq/towline/client"
)

// A cost that is proportional grows tenfold. A quadratic one would grow a hundredfold.
const proportional = 15

// strain loads a broker with so many of one thing, and may leave connections open until the measurement.
type strain struct {
	name  string
	most  int64
	apply func(u *user, count int)
}

func strains() []strain {
	return []strain{
		{"connections, each with a consumer", 10_000, func(u *user, count int) {
			receivers := make([]*client.Receiver, count)
			for index := range receivers {
				receivers[index] = u.receiver(u.connect(), "work", &client.ReceiverOptions{Prefetch: 1, Limit: 1})
			}
			u.send(count, func(int) client.Message { return client.Message{To: "work"} })
			for _, each := range receivers {
				u.take(each, 1)
			}
		}},
		{"queues", 10_000, func(u *user, count int) {
			u.send(count, func(index int) client.Message { return client.Message{To: fmt.Sprint("work.", index)} })
		}},
		{"ordering groups of three messages", 100_000, func(u *user, count int) {
			u.pass(3*count, "", func(index int) client.Message { return client.Message{OrderingGroup: fmt.Sprint(index % count)} })
		}},
		{"message groups of three messages", 100_000, func(u *user, count int) {
			u.pass(3*count, "", func(index int) client.Message { return client.Message{Group: fmt.Sprint(index % count)} })
		}},
		{"sends in one transaction", 1_000_000, func(u *user, count int) {
			connection := u.connect()
			sender, senderErr := connection.NewSender(u.ctx, "work")
			transaction, err := connection.Begin(u.ctx)
			for u.check(errors.Join(senderErr, err)); count > 0; count-- {
				u.check(transaction.Send(u.ctx, sender, new(client.Message)))
			}
			u.check(transaction.Commit(u.ctx))
		}},
		{"values in the selectors of 20 consumers", 100_000, func(u *user, count int) {
			var values strings.Builder
			for index := range count {
				fmt.Fprintf(&values, "'%d',", index)
			}
			for index := range 20 {
				u.receiver(u.connect(), "work", &client.ReceiverOptions{Selector: fmt.Sprintf("key IN (%s 'x%d')", &values, index)})
			}
		}},
		{"properties of each of 1,000 filtered messages", 10_000, func(u *user, count int) {
			properties := map[string]any{}
			for index := range count {
				properties[fmt.Sprint("p", index)] = true
			}
			u.pass(1000, "p0 AND absent IS NULL", func(int) client.Message { return client.Message{Properties: properties} })
		}},
		{"KiB in each of 100 bodies", 10 << 10, func(u *user, count int) {
			body := make([]byte, count*kib)
			u.pass(100, "", func(int) client.Message { return client.Message{Body: body} })
		}},
	}
}

func growth(ctx context.Context, h *harness, r *report) error {
	r.row("", "Broker CPU, at a tenth", "At the full number", "Memory above idle, at a tenth", "At the full number")
	for _, each := range strains() {
		var cpu, memory [2]float64
		for side, count := range []int64{h.scaled(each.most / 10), h.scaled(each.most)} {
			var err error
			if cpu[side], memory[side], err = h.strain(ctx, each, int(count)); err != nil {
				return fmt.Errorf("%d %s: %w", count, each.name, err)
			}
		}
		title := digits(float64(each.most)) + " " + each.name
		r.row(title, seconds(cpu[0]), seconds(cpu[1]), size(memory[0]), size(memory[1]))
		r.atMost(title+": the larger of CPU and memory, against a tenth", max(cpu[1]/cpu[0], memory[1]/memory[0]), proportional, times)
	}
	return nil
}

func (h *harness) strain(ctx context.Context, s strain, count int) (cpu, memory float64, err error) {
	b, err := h.plan(ctx, towline)
	if err != nil {
		return 0, 0, err
	}
	defer b.discard()
	if err := errors.Join(b.configure("limits.max_connections = 20000"), b.boot(ctx)); err != nil {
		return 0, 0, err
	}
	u := &user{ctx: ctx, url: b.url()}
	defer u.leave()
	idle, idleErr := b.pid.memory()
	before, beforeErr := b.pid.cpuTime()
	if err := b.profile(fmt.Sprint(count, " ", s.name), func() error { return u.do(func() { s.apply(u, count) }) }); err != nil {
		return 0, 0, b.blame(err)
	}
	after, afterErr := b.pid.cpuTime()
	peak, peakErr := b.pid.peakMemory()
	return (after - before).Seconds(), peak - idle, errors.Join(idleErr, beforeErr, afterErr, peakErr)
}

// user is the Go client with its errors taken aside: the first one ends do.
type user struct {
	ctx         context.Context
	url         string
	connections []*client.Connection
}

type userError struct{ error }

func (u *user) do(work func()) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			failure, ours := cause.(userError)
			if err = failure.error; !ours {
				panic(cause)
			}
		}
	}()
	work()
	return nil
}

func (*user) check(err error) {
	if err != nil {
		panic(userError{err})
	}
}

func (u *user) connect() *client.Connection {
	connection, err := client.Dial(u.ctx, u.url, nil)
	u.check(err)
	u.connections = append(u.connections, connection)
	return connection
}

func (u *user) leave() {
	ended, cancel := context.WithCancel(u.ctx)
	cancel()
	for _, each := range u.connections {
		_ = each.Close(ended)
	}
}

func (u *user) receiver(connection *client.Connection, address string, options *client.ReceiverOptions) *client.Receiver {
	receiver, err := connection.NewReceiver(u.ctx, address, options)
	u.check(err)
	return receiver
}

func (u *user) send(count int, compose func(index int) client.Message) {
	sender, err := u.connect().NewSender(u.ctx, "")
	u.check(err)
	confirmations := make([]*client.Confirmation, count)
	for index := range confirmations {
		confirmations[index], err = sender.SendAsync(u.ctx, new(compose(index)))
		u.check(err)
	}
	for _, each := range confirmations {
		u.check(each.Wait(u.ctx))
	}
}

func (u *user) take(receiver *client.Receiver, count int) {
	for range count {
		delivery, err := receiver.Receive(u.ctx)
		u.check(err)
		u.check(delivery.Accept())
	}
}

// pass fills the queue "work", and drains it.
func (u *user) pass(count int, selector string, compose func(index int) client.Message) {
	u.send(count, func(index int) client.Message {
		message := compose(index)
		message.To = "work"
		return message
	})
	u.take(u.receiver(u.connect(), "work", &client.ReceiverOptions{Prefetch: 1000, Selector: selector}), count)
}
