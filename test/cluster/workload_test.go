//go:build unix

package cluster

import (
	"bytes"
	"context"
	"errors"
	"math/rand/v2"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/Azure/go-amqp"

	"github.com/towline-mq/towline/client"
	. "github.com/towline-mq/towline/test/harness"
)

const (
	// A client gives up on its connection after this long without an answer.
	stall = 3 * time.Second
	// pace is the pause after each batch, which leaves the brokers a share of a small machine.
	pace      = 5 * time.Millisecond
	batchSize = 20
	groups    = 5
)

// workload is clients that connect to any member, again and again, and write down what happens.
type workload struct {
	*history
	t       *testing.T
	cluster *Cluster
	ctx     context.Context
}

// goClients has go-amqp produce and consume, and the project's client, which fails over, run transactions.
func goClients(t *testing.T, c *Cluster, h *history) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	w := &workload{h, t, c, ctx}
	var clients sync.WaitGroup
	for _, session := range []func(address string) error{
		w.producer("ordered", Ordering), w.consumer("ordered"), w.consumer("ordered"),
		w.producer("grouped", Group), w.consumer("grouped"), w.consumer("grouped"),
		w.feeder(), w.mover, w.mover, w.transactor(),
	} {
		clients.Go(func() {
			for w.rest() {
				if addresses := c.Addresses(); len(addresses) > 0 {
					_ = session(addresses[rand.N(len(addresses))])
				}
			}
		})
	}
	return func() {
		cancel()
		clients.Wait()
	}
}

func (w *workload) rest() bool {
	time.Sleep(pace)
	return w.ctx.Err() == nil
}

// within runs one step, which the end of the run does not cut short.
func within(step func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(context.Background(), stall)
	defer cancel()
	return step(ctx)
}

func sizeOf(number int) Size {
	if number%300 == 0 {
		return 3 * JustLarge
	}
	return Small
}

// withSession abandons the connection afterwards, since a paused broker would not answer a close.
func withSession(address string, work func(*amqp.Session) error) error {
	var session *amqp.Session
	socket, err := net.DialTimeout("tcp", address, stall)
	if err != nil {
		return err
	}
	defer socket.Close()
	err = within(func(ctx context.Context) error {
		connection, err := amqp.NewConn(ctx, socket, &amqp.ConnOptions{WriteTimeout: stall})
		if err == nil {
			session, err = connection.NewSession(ctx, nil)
		}
		return err
	})
	if err != nil {
		return err
	}
	return work(session)
}

func (w *workload) producer(queue string, inGroup func(string) Option) func(string) error {
	number := 0
	return func(address string) error {
		return withSession(address, func(session *amqp.Session) (err error) {
			var sender *amqp.Sender
			err = within(func(ctx context.Context) (err error) {
				sender, err = session.NewSender(ctx, queue, nil)
				return err
			})
			for err == nil && w.rest() {
				err = within(func(ctx context.Context) (err error) {
					receipts := map[string]amqp.SendReceipt{}
					for len(receipts) < batchSize && err == nil {
						number++
						label := labelOf(queue, number%groups, number)
						_, group, _ := partsOf(label)
						w.sent(unknown, label)
						var receipt amqp.SendReceipt
						if receipt, err = sender.SendWithReceipt(ctx, sizeOf(number).Message(label, inGroup(group)), nil); err == nil {
							receipts[label] = receipt
						}
					}
					for label, receipt := range receipts {
						state, failure := receipt.Wait(ctx)
						if _, accepted := state.(*amqp.StateAccepted); accepted {
							w.sent(confirmed, label)
						} else if failure == nil {
							w.sent(failed, label)
						}
						err = errors.Join(err, failure)
					}
					return err
				})
			}
			return err
		})
	}
}

func (w *workload) consumer(queue string) func(string) error {
	return func(address string) error {
		since, _ := w.now()
		return withSession(address, func(session *amqp.Session) (err error) {
			var receiver *amqp.Receiver
			err = within(func(ctx context.Context) (err error) {
				receiver, err = session.NewReceiver(ctx, queue, &amqp.ReceiverOptions{Credit: 50})
				return err
			})
			for err == nil && w.ctx.Err() == nil {
				err = within(func(ctx context.Context) error {
					ctx, cancel := context.WithCancel(ctx)
					defer context.AfterFunc(w.ctx, cancel)()
					defer cancel()
					message, err := receiver.Receive(ctx, nil)
					if err != nil {
						return err
					}
					label := *message.Properties.Subject
					if !bytes.Equal(message.GetData(), Body(label, len(message.GetData()))) {
						w.t.Errorf("%s came changed", label)
					}
					w.saw(sighting{label, message.Header != nil && message.Header.DeliveryCount > 0, since})
					return receiver.AcceptMessage(ctx, message)
				})
			}
			return err
		})
	}
}

// withClient runs steps on one connection until one fails for another cause than a failover.
func (w *workload) withClient(address string, prepare func(context.Context, *client.Connection) (step func(context.Context) error, err error)) error {
	var connection *client.Connection
	var step func(context.Context) error
	err := within(func(ctx context.Context) (err error) {
		if connection, err = client.Dial(ctx, address, nil); err == nil {
			step, err = prepare(ctx, connection)
		}
		return err
	})
	if connection != nil {
		defer drop(connection)
	}
	for (err == nil || (step != nil && errors.Is(err, client.ErrFailedOver))) && w.rest() {
		err = within(step)
	}
	return err
}

func clientMessage(label string) *client.Message {
	_, group, number := partsOf(label)
	return &client.Message{Subject: label, OrderingGroup: group, Body: Body(label, int(sizeOf(number)))}
}

func (w *workload) feeder() func(string) error {
	number := 0
	return func(address string) error {
		return w.withClient(address, func(ctx context.Context, connection *client.Connection) (func(context.Context) error, error) {
			sender, err := connection.NewSender(ctx, "inbox")
			return func(ctx context.Context) error {
				number++
				label := labelOf("moved", number%groups, number)
				w.sent(unknown, label)
				err := sender.Send(ctx, clientMessage(label))
				if err == nil {
					w.sent(confirmed, label)
				}
				return err
			}, err
		})
	}
}

func (w *workload) mover(address string) error {
	return w.withClient(address, func(ctx context.Context, connection *client.Connection) (func(context.Context) error, error) {
		sender, err := connection.NewSender(ctx, "outbox")
		receiver, failure := connection.NewReceiver(ctx, "inbox", &client.ReceiverOptions{Prefetch: 2})
		return func(ctx context.Context) error {
			waiting, cancel := context.WithCancel(ctx)
			defer context.AfterFunc(w.ctx, cancel)()
			defer cancel()
			delivery, err := receiver.Receive(waiting)
			if err != nil {
				return err
			}
			transaction, err := connection.Begin(ctx)
			if err != nil {
				return err
			}
			_ = transaction.Accept(delivery) // Commit has both errors
			_ = transaction.Send(ctx, sender, &client.Message{Subject: delivery.Subject, Body: delivery.Body})
			return transaction.Commit(ctx)
		}, errors.Join(err, failure)
	})
}

func (w *workload) transactor() func(string) error {
	count := 0
	return func(address string) error {
		return w.withClient(address, func(ctx context.Context, connection *client.Connection) (func(context.Context) error, error) {
			sender, err := connection.NewSender(ctx, "")
			return func(ctx context.Context) error {
				transaction, err := connection.Begin(ctx)
				if err != nil {
					return err
				}
				count++
				labels := []string{labelOf("atomic", count, 1), labelOf("atomic", count, 2), labelOf("atomic", count, 3+297*(count%100/99))}
				w.sent(failed, labels...)
				for index, queue := range []string{"left", "left", "right"} {
					message := clientMessage(labels[index])
					message.To, message.OrderingGroup = queue, ""
					_ = transaction.Send(ctx, sender, message) // Commit has the error
				}
				if count%5 == 0 {
					return transaction.Rollback(ctx)
				}
				if err = transaction.Commit(ctx); err == nil {
					w.sent(confirmed, labels...)
				} else if strings.Contains(err.Error(), "outcome is unknown") {
					w.sent(unknown, labels...)
				}
				return err
			}, err
		})
	}
}
