package main

import (
	"context"
	"strconv"
	"strings"

	"github.com/apache/rocketmq-client-go/v2"
	"github.com/apache/rocketmq-client-go/v2/consumer"
	"github.com/apache/rocketmq-client-go/v2/primitive"
)

// listener reports each message, answers a request, and fails as often as the property "failures" says.
type listener struct {
	*settings
	report  func(note)
	replier *sender
}

func startConsumer(s *settings, report func(note)) (actor, error) {
	options := []consumer.Option{
		consumer.WithNameServer(s.servers()), consumer.WithGroupName(s.Group), consumer.WithCredentials(s.credentials()), consumer.WithConsumerOrder(s.Orderly),
	}
	if s.Broadcasts {
		options = append(options, consumer.WithConsumerModel(consumer.BroadCasting))
	}
	if s.MaxRetries > 0 {
		options = append(options, consumer.WithMaxReconsumeTimes(s.MaxRetries))
	}
	selector := consumer.MessageSelector{Type: consumer.TAG, Expression: s.Tags}
	if s.SQL != "" {
		selector = consumer.MessageSelector{Type: consumer.SQL92, Expression: s.SQL}
	}
	l := &listener{settings: s, report: report}
	started, err := rocketmq.NewPushConsumer(options...)
	if err == nil && s.Replies {
		l.replier, err = startProducer(s, nil)
	}
	if err == nil {
		err = started.Subscribe(s.Topic, selector, l.consume)
	}
	if err != nil {
		return nil, err
	}
	return started, started.Start()
}

func (l *listener) consume(ctx context.Context, messages ...*primitive.MessageExt) (consumer.ConsumeResult, error) {
	m := messages[0]
	seen := noteOf(m)
	if l.Replies && consumer.GetReplyToClient(m) != "" {
		if err := l.reply(m); err != nil {
			seen.Body = "the reply failed: " + err.Error()
		}
	}
	l.report(seen)
	failures, _ := strconv.Atoi(m.GetProperty("failures"))
	switch {
	case int(m.ReconsumeTimes) >= failures || strings.HasPrefix(m.Topic, "%DLQ%"):
		return consumer.ConsumeSuccess, nil
	case l.Orderly:
		return consumer.SuspendCurrentQueueAMoment, nil
	}
	// The first retry would otherwise take ten seconds.
	concurrently, _ := primitive.GetConcurrentlyCtx(ctx)
	concurrently.DelayLevelWhenNextConsume = 1
	return consumer.ConsumeRetryLater, nil
}

func (l *listener) reply(request *primitive.MessageExt) error {
	reply, err := consumer.CreateReplyMessage(request, nil)
	if err == nil {
		// CreateReplyMessage does not keep the body that it is given.
		reply.Body = append([]byte("re: "), request.Body...)
		_, err = l.replier.plain.SendSync(context.Background(), reply)
	}
	return err
}
