package stomp

import (
	"regexp"
	"strings"
	"testing"

	"github.com/Azure/go-amqp"

	. "github.com/towline-mq/towline/test/harness"
)

func TestHighestCommonVersionIsChosen(t *testing.T) {
	broker, sessions := start(t, ""), map[string]bool{}
	for opening, version := range map[string]string{
		"CONNECT\n":                         "1.0",
		"CONNECT\naccept-version:1.0,1.1\n": "1.1",
		"CONNECT\naccept-version:1.2,1.0\nhost:elsewhere\n": "1.2",
		"CONNECT\naccept-version:1.1,2.0\n":                 "1.1",
		"STOMP\naccept-version:1.1\n":                       "1.1",
		"\n\r\n\nSTOMP\r\naccept-version:1.0,1.1,1.2\r\n\r": "1.2",
		"CONNECT\naccept-version:1.1\naccept-version:1.2\n": "1.1",
		"CONNECT\naccept-version:1.2\nlogin:a\\tb:c\\\n":    "1.2",
		"CONNECT\nlogin:guest\npasscode:guest\nhost:/\n":    "1.0",
	} {
		peer := DialStomp(t, broker.Address)
		peer.Write(opening + "\n\x00")
		session := peer.Expect("CONNECTED", "version:"+version, "server:Towline", "heart-beat:0,0").Header("session")
		if session == "" || sessions[session] {
			t.Fatalf("%q got the session %q, which is empty or another's", opening, session)
		}
		sessions[session] = true
		peer.Do(send("m"))
	}
}

func TestWithNoCommonVersionTheErrorListsTheBrokers(t *testing.T) {
	peer := DialStomp(t, start(t, "").Address)
	peer.Post(NewFrame("CONNECT", "accept-version:2.0,0.9"))
	Equal(t, "the versions", peer.ExpectError("version").Header("version"), "1.0,1.1,1.2")
}

func TestClientIDIsExclusiveAcrossProtocols(t *testing.T) {
	broker := start(t, "")
	first, second := broker.Stomp("client-id:shop"), DialStomp(t, broker.Address)
	second.Post(NewFrame("CONNECT", "client-id:shop"))
	second.ExpectError("shop")
	_, err := TryConnect(t, broker.Address, &amqp.ConnOptions{ContainerID: "shop"})
	if err == nil {
		t.Fatal("an AMQP client got the client id")
	}

	first.Do(send("m"), NewFrame("DISCONNECT"))
	broker.Stomp("client-id:shop").Do(send("m"))
}

func TestFramesBehindConnectWaitForTheLogin(t *testing.T) {
	broker := start(t, User(t, "ann")+Role("ann", "send = '#'", "consume = '#'", "create = '#'"))
	pipeline := func(passcode string) *StompPeer {
		peer := DialStomp(t, broker.Address)
		peer.Post(NewFrame("CONNECT", "accept-version:1.2", "login:ann", "passcode:"+passcode),
			send(passcode, `note:a\cb`, "receipt:sent"), subscribe("receipt:subscribed"))
		return peer
	}
	refusal := pipeline("a guess").ExpectError("password")
	if strings.Contains(refusal.String()+broker.Log(), "a guess") {
		t.Fatalf("the passcode shows in %v, or in the log", refusal)
	}

	peer := pipeline(Password)
	peer.Expect("CONNECTED")
	peer.Expect("RECEIPT", "receipt-id:sent")
	peer.Expect("RECEIPT", "receipt-id:subscribed")
	peer.ExpectText(Password, "note:a:b")
}

func TestDisconnectIsAnsweredOnceAllIsStoredAndMessagesAreBack(t *testing.T) {
	eachVersion(t, "", func(t *testing.T, broker *Broker, accept string) {
		peer := broker.Stomp(accept)
		peer.Do(send("done"), send("kept"), subscribe("ack:client-individual"))
		done := hold(t, peer, "done", "kept")[0]
		peer.Post(peer.Settlement("ACK", done), send("last", "destination:other"), NewFrame("DISCONNECT", "receipt:bye"))
		peer.Expect("RECEIPT", "receipt-id:bye")
		queue := broker.Queue("work")
		Equal(t, "ready messages and consumers", []int{queue.Ready, queue.Consumers}, []int{1, 0})
		peer.ExpectEnd()

		broker.Restart()
		Equal(t, "the depths", []int{broker.Queue("work").Depth, broker.Queue("other").Depth}, []int{1, 1})
	})
}

// A script that writes its frames and hangs up is a common STOMP client.
func TestSendsBeforeAHangUpAreStored(t *testing.T) {
	broker := start(t, "")
	for _, ending := range [][]Frame{{NewFrame("DISCONNECT")}, nil} {
		peer := broker.Stomp()
		peer.Post(append(sends("m1", "m2"), ending...)...)
		peer.Crash()
	}
	broker.AwaitDepth("work", 4)
}

func TestShutdownEndsWithAnErrorAndCountsNoFailure(t *testing.T) {
	broker := start(t, Policy("work", "max_deliveries = 1"))
	peer := subscriber(broker, "ack:client")
	peer.Do(send("m"))
	peer.ExpectText("m")
	broker.Stop()
	peer.ExpectError("broker")
	broker.Start()
	subscriber(broker).ExpectText("m", "redelivered:true")
}

func TestOperatorSeesAndClosesAConnection(t *testing.T) {
	broker := start(t, "")
	peer := broker.Stomp("client-id:shop")
	listed, err := broker.Run("connection", "list")
	Check(t, err)
	row := regexp.MustCompile(`(\d+) +shop `).FindStringSubmatch(listed)
	if row == nil {
		t.Fatalf("the connection is not in: %s", listed)
	}
	_, err = broker.Run("connection", "close", row[1])
	Check(t, err)
	peer.ExpectError("operator")
}

func TestConnectionsCountTowardsTheLimitWithAMQPs(t *testing.T) {
	broker := start(t, "limits.max_connections = 2\n")
	broker.Connect()
	broker.Stomp()
	peer := DialStomp(t, broker.Address)
	peer.Post(NewFrame("CONNECT"))
	peer.ExpectError("max_connections")
}
