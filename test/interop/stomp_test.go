//go:build interop

package interop

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	. "github.com/towline-mq/towline/test/harness"
)

// stompClient is a program with one command:
//
//	HOST:PORT SOURCE COUNT   subscribes, sends each line of its input, and then acknowledges and prints COUNT messages
//
// A line is a stompMessage in JSON.
type stompClient struct {
	program
	overWebSocket bool
}

type stompMessage struct {
	Headers map[string]string `json:"headers"`
	Body    []byte            `json:"body"`
	// Text asks the client to send the body as text, in its own way.
	Text bool `json:"text"`
}

func (c stompClient) exchange(t *testing.T, broker *Broker, sends []stompMessage, source string, count int) []stompMessage {
	t.Helper()
	var input []string
	for _, each := range sends {
		encoded, err := json.Marshal(each)
		Check(t, err)
		input = append(input, string(encoded))
	}
	address := broker.Address
	if c.overWebSocket {
		address = broker.HTTPAddress
	}
	output := c.run(t, input, address, source, fmt.Sprint(count))
	received := make([]stompMessage, count)
	for index := range received {
		Check(t, json.Unmarshal([]byte(output[index]), &received[index]))
	}
	return received
}

func eachStompClient(t *testing.T, test func(*testing.T, *Broker, stompClient)) {
	t.Parallel()
	for name, client := range map[string]stompClient{"stomp.py": {python("stomp_peer.py"), false}, "stomp.js": {node("stomp-peer.js"), true}} {
		t.Run(name, func(t *testing.T) { test(t, Start(t, ""), client) })
	}
}

// asStomp converts one of exchange_test.go's lines. Its properties become text.
func asStomp(t *testing.T, line string) stompMessage {
	fields := strings.Split(line, "\t")
	body, err := base64.StdEncoding.DecodeString(fields[2])
	Check(t, err)
	message := stompMessage{map[string]string{"destination": "/queue/work", "type": fields[0]}, body, fields[1] == "text"}
	for _, property := range fields[3:] {
		parts := strings.SplitN(property, ":", 3)
		message.Headers[parts[0]] = parts[2]
	}
	return message
}

// expectStomp requires the body and each of the headers that are wanted.
func expectStomp(t *testing.T, got, want stompMessage) {
	t.Helper()
	for name, value := range want.Headers {
		Equal(t, "the header "+name, got.Headers[name], value)
	}
	Equal(t, "the body of "+got.Headers["type"], string(got.Body), string(want.Body))
	_, hasLength := got.Headers["content-length"]
	Equal(t, got.Headers["type"]+" is text", !hasLength || got.Headers["amq-msg-type"] == "text", want.Text)
}

var anyType = regexp.MustCompile(`:(boolean|byte|short|integer|long|float|double):`)

func TestStompClientsAndOtherClientsReadWhatEachSent(t *testing.T) {
	eachStompClient(t, func(t *testing.T, broker *Broker, client stompClient) {
		others := map[string]peer{"go-amqp": goPeer{}, "jms": java(t), "activemq": javaMain(t, "Peer", "activemq-compressing")}
		for _, name := range []string{"go-amqp", "jms", "activemq"} {
			other := others[name]
			t.Log("exchanging with", name)
			lines := samples(name)
			var messages []stompMessage
			for _, each := range lines {
				messages = append(messages, asStomp(t, each))
			}

			other.send(t, broker, "work", lines)
			for index, got := range client.exchange(t, broker, nil, "/queue/work", len(lines)) {
				expectStomp(t, got, messages[index])
			}
			Equal(t, "unacknowledged messages", broker.Queue("work").Depth, 0)

			client.exchange(t, broker, messages, "/queue/unused", 0)
			broker.Restart()
			for index, got := range other.receive(t, broker, "work", len(lines)) {
				Equal(t, "a message", summary(got), summary(anyType.ReplaceAllString(lines[index], ":string:")))
			}
			broker.AwaitDepth("work", 0)
		}
	})
}

func TestStompClientsAnswerQpidJMS(t *testing.T) { answerWithStomp(t, "qpid") }

func TestStompClientsAnswerActiveMQsClient(t *testing.T) { answerWithStomp(t, "activemq") }

func answerWithStomp(t *testing.T, requester string) {
	eachStompClient(t, func(t *testing.T, broker *Broker, client stompClient) {
		var sides sync.WaitGroup
		defer sides.Wait()
		sides.Go(func() { t.Run("requester", func(t *testing.T) { requestWithJMS(t, broker, requester) }) })

		requests := client.exchange(t, broker, nil, "/queue/requests", 4)
		expectRequests(t, requests)
		reply := func(headers map[string]string, body string, text bool) stompMessage {
			headers["destination"] = requests[0].Headers["reply-to"]
			return stompMessage{headers, []byte(body), text}
		}
		full := reply(map[string]string{
			"reply-to": "/temp-queue/thanks", "correlation-id": requests[0].Headers["message-id"], "type": "invoice",
			"priority": "9", "expires": "4102444800000", "JMSXGroupID": "shop", "count": "2",
		}, "paid", true)
		thanks := client.exchange(t, broker, []stompMessage{full}, "/temp-queue/thanks", 1)[0]
		expectStomp(t, thanks, stompMessage{map[string]string{"destination": "/temp-queue/thanks"}, []byte("thanks"), true})

		bare := reply(map[string]string{"reply-to": "/topic/thanks", "persistent": "false", "count": "3"}, "\x00\xff", false)
		thanks = client.exchange(t, broker, []stompMessage{bare}, "/topic/thanks", 1)[0]
		expectStomp(t, thanks, stompMessage{map[string]string{"destination": "/topic/thanks"}, []byte("thanks"), true})
	})
}

func requestWithJMS(t *testing.T, broker *Broker, client string) {
	Equal(t, "what the requester saw", javaMain(t, "Requester", client).run(t, nil, broker.Address, "2"), []string{
		"text paid, correlated, persistent, type invoice, priority 9, expiration 4102444800000, group shop, count 2, reply to a temporary queue",
		"bytes [0, -1], uncorrelated, non-persistent, type null, priority 4, expiration 0, group null, count 3, reply to a topic",
	})
}

// expectRequests checks Requester's TextMessage, BytesMessage, MapMessage and StreamMessage.
func expectRequests(t *testing.T, requests []stompMessage) {
	t.Helper()
	headers := map[string]string{
		"destination": "/queue/requests", "type": "order", "correlation-id": "order-7", "priority": "7", "persistent": "true", "JMSXGroupID": "customer-7",
	}
	expectStomp(t, requests[0], stompMessage{headers, []byte("some rope"), true})
	expectStomp(t, requests[1], stompMessage{headers, []byte{0, 1, 0xff}, false})
	for index, want := range map[int]any{2: map[string]any{"item": "rope", "count": 2.0, "urgent": true}, 3: []any{"rope", 2.0, 1.5}} {
		var got any
		Check(t, json.Unmarshal(requests[index].Body, &got))
		Equal(t, "the body", got, want)
		Equal(t, "the content type", requests[index].Headers["content-type"], "application/json")
	}

	var sent, expires int64
	_, err := fmt.Sscan(requests[0].Headers["timestamp"]+" "+requests[0].Headers["expires"], &sent, &expires)
	Check(t, err)
	Equal(t, "it lives for an hour or more", expires-sent >= time.Hour.Milliseconds(), true)
	Mentions(t, requests[0].Headers["reply-to"], "/remote-temp-queue/$temp.")
}
