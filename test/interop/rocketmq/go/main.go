// Command go runs producers and consumers of RocketMQ's Go client as its input says. The lines are described in
// ../driver_test.go. It is a module of its own, so that the client's dependencies stay out of the product's.
package main

import (
	"encoding/json"
	"os"
	"strings"
	"sync"

	"github.com/apache/rocketmq-client-go/v2/primitive"
)

type line struct {
	Call     int      `json:"call,omitempty"`
	Actor    int      `json:"actor,omitempty"`
	Do       string   `json:"do,omitempty"`
	Settings settings `json:"settings,omitzero"`
	Notes    []note   `json:"notes"`
	Error    string   `json:"error,omitempty"`
}

type settings struct {
	Server, Group, Topic, Tags, SQL, Key, Secret string
	Transactional, Orderly, Broadcasts, Replies  bool
	MaxRetries                                   int32
}

func (s *settings) servers() primitive.NamesrvAddr { return strings.Split(s.Server, ";") }

func (s *settings) credentials() primitive.Credentials {
	return primitive.Credentials{AccessKey: s.Key, SecretKey: s.Secret}
}

type note struct {
	Topic, Body, ID string
	Properties      map[string]string
	Flag, Retries   int32
	Queue           int
	Offset, Time    int64
}

func noteOf(m *primitive.MessageExt) note {
	return note{
		Topic: m.Topic, Body: string(m.Body), ID: m.MsgId, Properties: m.GetProperties(), Flag: m.Flag, Retries: m.ReconsumeTimes,
		Queue: m.Queue.QueueId, Offset: m.QueueOffset, Time: m.StoreTimestamp,
	}
}

func (n *note) message() *primitive.Message {
	m := primitive.NewMessage(n.Topic, []byte(n.Body))
	m.Flag = n.Flag
	for name, value := range n.Properties {
		m.WithProperty(name, value)
	}
	return m
}

// actor is a producer or a consumer that has started.
type actor interface{ Shutdown() error }

var (
	actors  sync.Map
	writing sync.Mutex
)

func write(output line) {
	writing.Lock()
	defer writing.Unlock()
	_ = json.NewEncoder(os.Stdout).Encode(output)
}

func main() {
	for input := json.NewDecoder(os.Stdin); ; {
		var command line
		if input.Decode(&command) != nil {
			return
		}
		go func() {
			notes, err := run(&command)
			answer := line{Call: command.Call, Notes: notes}
			if err != nil {
				answer.Error = err.Error()
			}
			write(answer)
		}()
	}
}

func run(command *line) (notes []note, err error) {
	report := func(seen note) { write(line{Actor: command.Actor, Notes: []note{seen}}) }
	found, _ := actors.Load(command.Actor)
	switch command.Do {
	case "producer":
		found, err = startProducer(&command.Settings, report)
	case "push":
		found, err = startConsumer(&command.Settings, report)
	case "stop":
		return nil, found.(actor).Shutdown()
	default:
		return found.(*sender).run(command.Do, command.Notes)
	}
	actors.Store(command.Actor, found)
	return nil, err
}
