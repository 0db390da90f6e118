package main

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"slices"
	"time"

	"github.com/towline-mq/towline/internal/amqp"
)

const wideWindow = math.MaxInt32

// scripted is an AMQP connection with one session and one link, written frame by frame. It does what a client library
// will not: it closes its window, stops reading, or stops inside a message.
type scripted struct {
	trial  *trial
	socket *net.TCPConn
	input  *bufio.Reader
	frame  []byte
}

// attach connects, and returns once the broker has answered the link's attach.
func (t *trial) attach(window uint32, link *amqp.Attach) *scripted {
	socket, err := net.DialTCP("tcp", nil, &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: t.broker.ports[0]})
	t.check(err)
	context.AfterFunc(t.ctx, func() { _ = socket.Close() })
	t.scripted++
	s := &scripted{trial: t, socket: socket, input: bufio.NewReader(socket)}
	link.Name = "scripted"
	s.write([]byte(amqp.HeaderAMQP))
	s.say(&amqp.Open{ContainerID: fmt.Sprint("scripted-", t.scripted), MaxFrameSize: amqp.DefaultMaxFrameSize})
	s.say(&amqp.Begin{IncomingWindow: window, OutgoingWindow: wideWindow})
	s.say(link)
	t.check(socket.SetReadDeadline(time.Now().Add(owed)))
	_, err = s.input.Discard(len(amqp.HeaderAMQP))
	t.check(err)
	_, err = next[*amqp.Attach](s)
	t.check(err)
	t.check(socket.SetReadDeadline(time.Time{}))
	return s
}

// attachReceiver gives the link its credit, and keeps the connection from being idle. Nothing is read before take.
func (t *trial) attachReceiver(address string, window, credit uint32) *scripted {
	s := t.attach(window, &amqp.Attach{Role: amqp.Receiver, Source: &amqp.Source{Address: address}, Target: new(amqp.Target)})
	s.say(&amqp.Flow{
		IncomingWindow: window, OutgoingWindow: wideWindow,
		HasHandle: true, HasDeliveryCount: true, HasLinkCredit: true, LinkCredit: credit,
	})
	heartbeat := s.encode(amqp.Frame{})
	t.spawn(func() {
		for err := error(nil); err == nil; {
			t.pause(10 * time.Second)
			_, err = s.socket.Write(heartbeat)
		}
	})
	return s
}

func (s *scripted) encode(frame amqp.Frame) []byte {
	encoded, err := amqp.AppendFrame(nil, frame)
	s.trial.check(err)
	return encoded
}

func (s *scripted) say(body amqp.Performative) { s.write(s.encode(amqp.Frame{Body: body})) }

func (s *scripted) write(bytes []byte) {
	_, err := s.socket.Write(bytes)
	s.trial.check(err)
}

// read returns the next frame, whose bytes last until the one after. An end of the link or its connection is an error.
func (s *scripted) read() (amqp.Frame, error) {
	head, err := s.input.Peek(4)
	if err != nil {
		return amqp.Frame{}, err
	}
	length := int(binary.BigEndian.Uint32(head))
	s.frame = slices.Grow(s.frame[:0], length)[:length]
	if _, err := io.ReadFull(s.input, s.frame); err != nil {
		return amqp.Frame{}, err
	}
	frame, _, err := amqp.DecodeFrame(s.frame)
	switch body := frame.Body.(type) {
	case *amqp.Detach:
		err = ending(body.Error)
	case *amqp.End:
		err = ending(body.Error)
	case *amqp.Close:
		err = ending(body.Error)
	}
	return frame, err
}

func ending(reason *amqp.Error) error {
	if reason == nil {
		return errors.New("the broker gave no reason for an end or a refusal")
	}
	return reason
}

// next passes over frames until one of a kind comes.
func next[T amqp.Performative](s *scripted) (body T, err error) {
	for found := false; !found && err == nil; {
		var frame amqp.Frame
		frame, err = s.read()
		body, found = frame.Body.(T)
	}
	return body, err
}

func (s *scripted) awaitCredit() error {
	for {
		if flow, err := next[*amqp.Flow](s); err != nil || flow.LinkCredit > 0 {
			return err
		}
	}
}

// awaitOutcome returns nil if the broker accepts a send.
func (s *scripted) awaitOutcome() error {
	answer, err := next[*amqp.Disposition](s)
	if err != nil || answer.State.Outcome == amqp.Accepted {
		return err
	}
	return ending(answer.State.Error)
}

// take reads deliveries in the background until the link ends, and settles none.
func (s *scripted) take(arrive func(id uint64)) {
	s.trial.spawn(func() {
		for first := true; ; {
			frame, err := s.read()
			if err != nil {
				return
			}
			if transfer, ok := frame.Body.(*amqp.Transfer); ok {
				if first {
					arrive(messageID(frame.Payload))
				}
				first = !transfer.More
			}
		}
	})
}

// encodeMessage returns a persistent message.
func encodeMessage(id uint64, body []byte) []byte {
	encoded, header := amqp.BeginList(amqp.AppendDescriptor(nil, amqp.DescriptorHeader))
	encoded = amqp.EndList(amqp.AppendBool(encoded, true), header, 1)
	encoded, properties := amqp.BeginList(amqp.AppendDescriptor(encoded, amqp.DescriptorProperties))
	encoded = amqp.EndList(amqp.AppendUlong(encoded, id), properties, 1)
	return amqp.AppendBinary(amqp.AppendDescriptor(encoded, amqp.DescriptorData), body)
}

// messageID returns the numeric id of an encoded message, or else one that no ledger has.
func messageID(encoded []byte) uint64 {
	for sections := amqp.NewCursor(encoded); sections.More(); sections.Skip() {
		if sections.Descriptor() == amqp.DescriptorProperties {
			properties := sections.List()
			return properties.Ulong()
		}
	}
	return math.MaxUint64
}

// die drops the socket without a word, as the death of a process does.
func (s *scripted) die() { s.trial.check(s.socket.Close()) }
