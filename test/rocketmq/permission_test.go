package rocketmq

import (
	"crypto/tls"
	"fmt"
	"regexp"
	"testing"

	. "github.com/towline-mq/towline/test/harness"
)

// secured is a broker whose users log in by certificates of their own names.
type secured struct {
	*Broker
	t      *testing.T
	issuer *Issuer
	config string
}

func startSecured(t *testing.T) *secured {
	t.Parallel()
	s := &secured{t: t, issuer: NewIssuer(t)}
	certFile, keyFile := s.issuer.Issue("broker")
	s.config = fmt.Sprintf("listen.amqps = '127.0.0.1:0'\ntls = {cert_file = '%s', key_file = '%s', client_ca_file = '%s'}\n", certFile, keyFile, s.issuer.File) +
		"[[topic]]\nname = 'orders'\n[[topic]]\nname = 'news'\n" +
		Role("maker", "send = 'orders'") + Role("outsider", "consume = 'news'") + Role("clerk", "consume = '%DLQ%billing'")
	for _, name := range []string{"maker", "reader", "outsider", "clerk"} {
		s.config += fmt.Sprintf("[[user]]\nname = %q\ncertificate_name = %q\nroles = %q\n", name, name, name)
	}
	s.Broker = Start(t, s.config+Role("reader", "consume = 'orders'"))
	return s
}

func (s *secured) tlsAddress() string {
	return regexp.MustCompile(`amqps=(\S+)`).FindStringSubmatch(s.Log())[1]
}

func (s *secured) as(user string) *RocketPeer {
	s.t.Helper()
	socket, err := tls.Dial("tcp", s.tlsAddress(), s.issuer.Client(user))
	Check(s.t, err)
	return NewRocketPeer(s.t, socket, user)
}

func TestAStrangerGetsRoutesAndNothingElse(t *testing.T) {
	broker := startSecured(t)
	stranger := broker.Rocket("a")
	Equal(t, "the address", routeOf(t, stranger, "orders").address, broker.Address)
	Equal(t, "the address over TLS", routeOf(t, broker.as("maker"), "orders").address, broker.tlsAddress())
	for _, request := range []RocketFrame{send("m"), orders.Peek(0), orders.Request(30), RocketRequest(206, nil, nil), stranger.Heartbeat()} {
		stranger.Start(request).Expect(16)
	}
}

func TestTheRightToConsumeIsAllThatAPushConsumerNeeds(t *testing.T) {
	broker := startSecured(t)
	maker, reader := broker.as("maker"), broker.as("reader").Join("billing", "orders", "*")
	Equal(t, "the retry topic's offset", reader.Offset(retries.Request(14)), 0)
	maker.Do(send("m"))
	reader.Do(reader.Expect(orders.Pull(0), "m")[0].SendBack("billing").With("delayLevel", 1))
	reader.Do(reader.Expect(retries.Pull(0), "m")[0].SendBack("billing").With("delayLevel", -1))
	reader.Do(RocketSend(retries.Topic, 0, "resent").With("j", 17))
	reader.Do(retries.Commit(1))
	broker.as("clerk").Expect(letters.Peek(0), "m", "resent")

	reader.Start(send("m")).Expect(16, "send")
	reader.Start(letters.Peek(0)).Expect(16, "consume")
	reader.Start(RocketSend("%RETRY%other", 0, "m")).Expect(16)
	maker.Start(orders.Peek(0)).Expect(16, "consume")
	maker.Start(RocketRequest(17, RocketFields{"topic": "more", "writeQueueNums": 1}, nil)).Expect(16, "create")
}

func TestAUserWithoutTheTopicCanNeitherReadItsRetriesNorDisturbItsGroup(t *testing.T) {
	broker := startSecured(t)
	// The outsider is in the group before that reads anything.
	outsider := broker.as("outsider")
	outsider.Do(outsider.Heartbeat(RocketConsumer{Group: "billing"}))
	reader := broker.as("reader").Join("billing", "orders", "*")
	broker.as("maker").Do(send("secret"))
	secret := reader.Expect(orders.Pull(0), "secret")[0]
	reader.Do(RocketSend(retries.Topic, 0, "secret", "RETRY_TOPIC=orders"))
	Equal(t, "the members", reader.Members("billing"), []string{"reader"})

	news := RocketQueue{Topic: "news", Group: "billing"}
	for _, request := range []RocketFrame{
		retries.Peek(0), retries.Commit(1), orders.Commit(1), news.Commit(0), news.Request(14), outsider.Locking(41, orders), outsider.Locking(41, retries),
		RocketSend(retries.Topic, 0, "forged"), RocketSend(letters.Topic, 0, "forged"), outsider.Heartbeat(PushConsumer("billing", "news", "*")),
	} {
		outsider.Start(request).Expect(16)
	}
	outsider.Join("own", "news", "*").Start(secret.SendBack("own").With("originTopic", "orders")).Expect(17)
	reader.Expect(retries.Pull(0), "secret")
}

func TestARetryStaysWithThoseWhoMayReadItsFirstTopic(t *testing.T) {
	broker := startSecured(t)
	reader := broker.as("reader").Join("billing", "orders", "*")
	reader.Do(RocketSend(retries.Topic, 0, "from elsewhere", "RETRY_TOPIC=news"))
	reader.Start(retries.Pull(0)).Expect(16, "news")
}

func TestAReloadTakesTheRightFromAPullThatWaits(t *testing.T) {
	broker := startSecured(t)
	reader := broker.as("reader").Join("billing", "orders", "*")
	waiting := reader.Start(orders.Pull(0))
	reader.Offset(orders.Request(30))
	broker.Reload(broker.config + Role("reader", "consume = 'news'"))
	reader.Start(orders.Request(30)).Expect(16)
	broker.as("maker").Do(send("secret"))
	waiting.Expect(16)
}
