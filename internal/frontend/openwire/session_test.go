package openwirefront_test

import (
	"io"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/towline-mq/towline/internal/openwire"
)

// scripted is a client whose next commands a fuzzer chooses. It acknowledges by guesswork, as after a failover.
type scripted struct {
	*pipedClient
	choices []byte
	// dispatched has the ids that the broker has sent.
	dispatched chan openwire.MessageID
	known      []openwire.MessageID
}

func (s *scripted) choose(count int) int {
	if len(s.choices) == 0 {
		return 0
	}
	choice := int(s.choices[0])
	s.choices = s.choices[1:]
	return choice % count
}

func (s *scripted) destination() openwire.Destination {
	return []openwire.Destination{
		work, work, {Kind: openwire.TypeTopic, Name: "news"}, {Kind: openwire.TypeQueue, Name: "work,other"}, {},
		{Kind: openwire.TypeTemporaryQueue, Name: string(s.producer.Connection) + ":1"}, {Kind: openwire.TypeTopic, Name: "ActiveMQ.Advisory.TempQueue"},
	}[s.choose(7)]
}

func (s *scripted) transaction() openwire.TransactionID {
	return []openwire.TransactionID{
		{}, {Kind: openwire.TypeLocalTransactionID, Value: 1}, {Kind: openwire.TypeXATransactionID, Global: "a"}, {Kind: openwire.TypeXATransactionID, Global: "b"},
	}[s.choose(4)]
}

func (s *scripted) link() openwire.ConsumerID {
	return openwire.ConsumerID{Connection: s.producer.Connection, Session: 1, Value: int64(1 + s.choose(2))}
}

func (s *scripted) messageID() openwire.MessageID {
	for len(s.dispatched) > 0 {
		s.known = append(s.known, <-s.dispatched)
	}
	if len(s.known) == 0 {
		return openwire.MessageID{}
	}
	return s.known[s.choose(len(s.known))]
}

func (s *scripted) command() openwire.Command {
	switch s.choose(12) {
	case 0, 1:
		sent := s.message(openwire.TypeBytesMessage, make([]byte, []int{1, 1, 200 << 10}[s.choose(3)]))
		sent.Destination, sent.Transaction, sent.ReplyTo = s.destination(), s.transaction(), s.destination()
		return sent
	case 2:
		return &openwire.ConsumerInfo{
			Consumer: s.link(), Destination: s.destination(), Prefetch: int32(s.choose(4)), Browser: s.choose(4) == 3, SubscriptionName: []string{"", "d"}[s.choose(2)],
		}
	case 3, 4:
		return &openwire.MessageAck{
			Consumer: s.link(), AckType: openwire.AckType(s.choose(7)), Transaction: s.transaction(), First: s.messageID(), Last: s.messageID(), Count: int32(s.choose(4)),
		}
	case 5, 6:
		return &openwire.TransactionInfo{Transaction: s.transaction(), Operation: openwire.TransactionOperation(s.choose(8))}
	case 7:
		return &openwire.MessagePull{Consumer: s.link(), Timeout: int64(s.choose(3) - 1)}
	case 8:
		objects := []any{s.link(), s.consumer, s.consumer, s.producer, s.producer.SessionID(), s.producer.Connection}
		return &openwire.RemoveInfo{Object: objects[s.choose(len(objects))], LastDelivered: s.messageID().BrokerSequence}
	case 9:
		return &openwire.DestinationInfo{Destination: s.destination(), Operation: openwire.DestinationOperation(s.choose(2))}
	case 10:
		return &openwire.ProducerInfo{Producer: s.producer, Destination: s.destination()}
	default:
		return &openwire.ConsumerControl{Consumer: s.link(), Prefetch: int32(s.choose(3))}
	}
}

// listen returns how often each request was answered, once the socket has ended.
func (s *scripted) listen() (answers map[int32]int) {
	answers = map[int32]int{}
	for {
		frame := make([]byte, openwire.PrefixSize)
		if _, err := io.ReadFull(s.socket, frame); err != nil {
			return answers
		}
		frame = append(frame, make([]byte, openwire.FrameSize(frame)-openwire.PrefixSize)...)
		if _, err := io.ReadFull(s.socket, frame[openwire.PrefixSize:]); err != nil {
			return answers
		}
		command, err := openwire.Decode(frame)
		switch command := command.(type) {
		case nil:
			s.t.Error(err)
		case *openwire.Response:
			answers[command.Request]++
		case *openwire.ExceptionResponse:
			answers[command.Request]++
		case *openwire.IntegerResponse:
			answers[command.Request]++
		case *openwire.DataArrayResponse:
			answers[command.Request]++
		case *openwire.MessageDispatch:
			if command.Message != nil && len(s.dispatched) < cap(s.dispatched) {
				s.dispatched <- command.Message.ID
			}
		}
	}
}

// FuzzSession sends commands in any order. Each is answered exactly once, so nothing hangs and nothing panics,
// and no charge outlives the client.
func FuzzSession(f *testing.F) {
	for seed := range 60 {
		var choices []byte
		for state := uint32(seed); len(choices) < 400; choices = append(choices, byte(state>>24)) {
			state = state*1664525 + 1013904223
		}
		f.Add(choices)
	}
	f.Fuzz(func(t *testing.T, choices []byte) {
		withPipes(t, func(b *pipedBroker) {
			s := &scripted{pipedClient: b.connect(0), choices: slices.Clone(choices[:min(len(choices), 1000)]), dispatched: make(chan openwire.MessageID, 1000)}
			answered := make(chan map[int32]int)
			go func() { answered <- s.listen() }()
			sent := s.play()
			time.Sleep(time.Second)
			synctest.Wait()
			_ = s.socket.Close()
			answers := <-answered
			for id, command := range sent {
				if answers[id] != 1 {
					s.t.Errorf("command %d has %d answers: %T %+.300v", id, answers[id], command, command)
				}
			}
			b.rollBackPrepared()
		})
	})
}

// play returns the commands that it has sent, up to one that closes the connection.
func (s *scripted) play() map[int32]openwire.Command {
	sent := map[int32]openwire.Command{}
	for len(s.choices) > 0 {
		command := s.command()
		s.write(s.frameOf(command))
		sent[s.commands] = command
		if removal, removes := command.(*openwire.RemoveInfo); removes && removal.Object == s.producer.Connection {
			break
		}
		if s.choose(2) == 0 {
			time.Sleep(10 * time.Millisecond)
		}
	}
	return sent
}

// rollBackPrepared ends the branches that are meant to outlive their client.
func (b *pipedBroker) rollBackPrepared() {
	c := b.connect(0)
	c.write(c.frameOf(&openwire.TransactionInfo{Operation: openwire.Recover}))
	for _, each := range expect[*openwire.DataArrayResponse](c).Transactions {
		c.do(&openwire.TransactionInfo{Transaction: each, Operation: openwire.Rollback})
	}
}
