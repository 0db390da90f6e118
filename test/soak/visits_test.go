package soak

import (
	"errors"
	"io"
	"net"
	"net/http"
	"testing"
	"testing/iotest"
	"time"

	"github.com/Azure/go-amqp"

	"github.com/towline-mq/towline/client"
	. "github.com/towline-mq/towline/test/harness"
)

// visits each leave the broker as they found it. Whatever has a name gets a new one in each round.
var visits = map[string]func(t *testing.T, at *Broker, round string){
	"groups": func(_ *testing.T, at *Broker, round string) {
		peer, labels := at.Connect(), Labels(round+"-", 200)
		var messages []*amqp.Message
		for index, label := range labels {
			messages = append(messages, Small.Message(label, Group(label), Ordering(labels[index%20]), DuplicateKey(label)))
		}
		peer.Sender("groups").Send(messages...)
		peer.Receiver("groups").Take(len(labels))
		peer.Close()
	},
	"a consumer that dies": func(_ *testing.T, at *Broker, _ string) {
		peer, labels := at.Connect(), Labels("m", 20)
		peer.Sender("fragile").Send(Small.Messages(labels)...)
		peer.Receiver("fragile").Hold(labels...)
		peer.Crash()
		peer = at.Connect()
		peer.Receiver("fragile").Take(len(labels))
		peer.Close()
	},
	"letters": func(_ *testing.T, at *Broker, _ string) {
		peer := at.Connect()
		peer.Sender("doomed").Send(JustLarge.Message("rejected"), Small.Message("expired", TimeToLive(time.Millisecond), Delay(time.Hour)), Small.Message("late", Delay(time.Millisecond)))
		receiver := peer.Receiver("doomed")
		receiver.Expect("rejected").Reject()
		receiver.Expect("late").Fail()
		receiver.Expect("late").Fail()
		peer.Close()
	},
	"selectors": func(_ *testing.T, at *Broker, round string) {
		peer, mine := at.Connect(), Selector("round = 'r"+round+"'")
		receivers := []*Receiver{peer.Receiver("chosen", mine), peer.Receiver("topic://news.#", mine), peer.Receiver("topic://news.x::g"+round, mine)}
		for _, address := range []string{"chosen", "topic://news.x"} {
			peer.Sender(address).Send(Small.Message("m", Property("round", "r"+round), NonPersistent))
		}
		for _, each := range receivers {
			each.Consume("m")
		}
		peer.Close()
		at.Delete("news.x::g" + round)
	},
	"transactions": func(_ *testing.T, at *Broker, round string) {
		worker := at.Worker()
		worker.Send("work"+round, Large.Message("undone"))
		worker.Rollback()
		worker.Send("work"+round, Large.Message("done"))
		worker.Commit()
		worker.Inbox("work" + round).Take("done")
		worker.Commit()
		worker.Send("work"+round, JustLarge.Message("abandoned"))
		worker.Close()
		at.Delete("work" + round)
	},
	"replies and broken uploads": func(t *testing.T, at *Broker, _ string) {
		connection := Dial(t, at.Address)
		replies, err := connection.NewTemporaryQueue(Context(t), nil)
		Check(t, err)
		sender, err := connection.NewSender(Context(t), replies.Address())
		Check(t, err)
		Check(t, sender.Send(Context(t), &client.Message{Body: Body("unread", int(JustLarge))}))
		broken := promising{io.MultiReader(Stream("cut", 1<<20), iotest.ErrReader(errors.New("the file is gone")))}
		Fails(t, sender.Send(Context(t), &client.Message{Body: broken}), "the file is gone")
	},
	"strangers and operators": func(t *testing.T, at *Broker, _ string) {
		for _, greeting := range []string{"", "GET / HTTP/1.1\r\n\r\n", "AMQP\x00\x01\x00\x00\xff\xff\xff\xff"} {
			socket, err := net.Dial("tcp", at.Address)
			Check(t, err)
			_, err = io.WriteString(socket, greeting)
			Check(t, errors.Join(err, socket.Close()))
		}
		for _, path := range []string{"status", "queues", "connections", "queues/DLQ/messages", "backup"} {
			if status, body := at.HTTP(http.MethodGet, "/api/v1/"+path); status != http.StatusOK && status != http.StatusNotFound {
				t.Fatalf("%s: %s", path, body)
			}
		}
	},
}

// promising states a length that it does not reach.
type promising struct{ io.Reader }

func (promising) Len() int { return 2 << 20 }

func forward(_ *testing.T, from, to *Broker) {
	labels := Labels("m", 500)
	from.Connect().Sender("far").Send(append(Small.Messages(labels[1:]), Large.Message(labels[0]))...)
	peer := to.Connect()
	peer.Receiver("far").Consume(append(labels[1:], labels[0])...)
	peer.Close()
}
