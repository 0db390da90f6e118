package main

import (
	"context"
	"errors"
	"time"

	"github.com/apache/rocketmq-client-go/v2"
	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/apache/rocketmq-client-go/v2/producer"
)

const replyPatience = 50 * time.Second

// sender sends in each of the client's ways. A half message's properties say how its transaction ends.
type sender struct {
	actor
	plain         rocketmq.Producer
	transactional rocketmq.TransactionProducer
	report        func(note)
}

func startProducer(s *settings, report func(note)) (started *sender, err error) {
	started = &sender{report: report}
	options := []producer.Option{producer.WithNameServer(s.servers()), producer.WithGroupName(s.Group), producer.WithCredentials(s.credentials())}
	if s.Orderly {
		options = append(options, producer.WithQueueSelector(producer.NewHashQueueSelector()))
	}
	var made interface {
		actor
		Start() error
	}
	if s.Transactional {
		started.transactional, err = rocketmq.NewTransactionProducer(started, options...)
		made = started.transactional
	} else {
		started.plain, err = rocketmq.NewProducer(options...)
		made = started.plain
	}
	if err != nil {
		return nil, err
	}
	started.actor = made
	return started, made.Start()
}

func (s *sender) run(command string, notes []note) (results []note, err error) {
	var messages []*primitive.Message
	for _, each := range notes {
		messages = append(messages, each.message())
	}
	if command == "batch" {
		return placeOf(s.plain.SendSync(context.Background(), messages...))
	}
	for _, each := range messages {
		more, err := s.send(context.Background(), command, each)
		if err != nil {
			return nil, err
		}
		results = append(results, more...)
	}
	return results, nil
}

func (s *sender) send(ctx context.Context, command string, m *primitive.Message) ([]note, error) {
	switch command {
	case "sync":
		return placeOf(s.plain.SendSync(ctx, m))
	case "async":
		return s.sendAsynchronously(ctx, m)
	case "oneway":
		return nil, s.plain.SendOneWay(ctx, m)
	case "twice":
		first, firstErr := placeOf(s.plain.SendSync(ctx, m))
		second, secondErr := placeOf(s.plain.SendSync(ctx, m))
		return append(first, second...), errors.Join(firstErr, secondErr)
	case "keyed":
		return placeOf(s.plain.SendSync(ctx, m.WithShardingKey(m.GetProperty("order"))))
	case "half":
		result, err := s.transactional.SendMessageInTransaction(ctx, m)
		if err != nil {
			return nil, err
		}
		return placeOf(result.SendResult, nil)
	case "request":
		reply, err := s.plain.Request(ctx, replyPatience, m)
		if err != nil {
			return nil, err
		}
		return []note{{Body: string(reply.Body)}}, nil
	}
	return nil, errors.New("unknown command " + command)
}

func (s *sender) sendAsynchronously(ctx context.Context, m *primitive.Message) (place []note, failure error) {
	done := make(chan struct{})
	answered := func(_ context.Context, result *primitive.SendResult, err error) {
		place, failure = placeOf(result, err)
		close(done)
	}
	if err := s.plain.SendAsync(ctx, answered, m); err != nil {
		return nil, err
	}
	<-done
	return place, failure
}

func placeOf(result *primitive.SendResult, err error) ([]note, error) {
	if err != nil {
		return nil, err
	}
	if result.Status != primitive.SendOK {
		return nil, errors.New(result.String())
	}
	return []note{{ID: result.MsgID, Queue: result.MessageQueue.QueueId, Offset: result.QueueOffset}}, nil
}

func (*sender) ExecuteLocalTransaction(m *primitive.Message) primitive.LocalTransactionState {
	return stateOf(m.GetProperty("local"))
}

func (s *sender) CheckLocalTransaction(m *primitive.MessageExt) primitive.LocalTransactionState {
	s.report(noteOf(m))
	return stateOf(m.GetProperty("checked"))
}

func stateOf(word string) primitive.LocalTransactionState {
	switch word {
	case "commit":
		return primitive.CommitMessageState
	case "rollback":
		return primitive.RollbackMessageState
	}
	return primitive.UnkonwnState
}
