package harness

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"
)

// RocketSend returns a send. Each property is NAME=VALUE.
func RocketSend(topic string, queue int, body string, properties ...string) RocketFrame {
	fields := RocketFields{"a": "makers", "b": topic, "e": queue, "f": 0, "g": time.Now().UnixMilli(), "h": 0, "i": rocketProperties(properties)}
	return RocketRequest(310, fields, []byte(body))
}

func rocketProperties(properties []string) (encoded string) {
	for _, each := range properties {
		encoded += strings.Replace(each, "=", "\x01", 1) + "\x02"
	}
	return encoded
}

// RocketEntry returns one message of a batch.
func RocketEntry(body string, properties ...string) []byte {
	encoded := rocketProperties(properties)
	entry := binary.BigEndian.AppendUint32(nil, uint32(22+len(body)+len(encoded)))
	entry = binary.BigEndian.AppendUint32(append(entry, make([]byte, 12)...), uint32(len(body)))
	return append(binary.BigEndian.AppendUint16(append(entry, body...), uint16(len(encoded))), encoded...)
}

// RocketBatch returns a send of several entries.
func RocketBatch(topic string, queue int, entries ...[]byte) RocketFrame {
	frame := RocketSend(topic, queue, string(bytes.Join(entries, nil))).With("m", true)
	frame.Code = 320
	return frame
}

// RocketQueue is a queue as one consumer group reads it.
type RocketQueue struct {
	Topic, Group string
	Number       int
}

// Request returns one that names the queue.
func (q RocketQueue) Request(code int) RocketFrame {
	return RocketRequest(code, RocketFields{"topic": q.Topic, "consumerGroup": q.Group, "queueId": q.Number}, nil)
}

// Commit returns a commit.
func (q RocketQueue) Commit(offset int) RocketFrame {
	return q.Request(15).With("commitOffset", offset)
}

// Pull returns a push consumer's pull, which waits for 15 s and goes by the heartbeat's filter.
func (q RocketQueue) Pull(offset int) RocketFrame {
	return q.Request(11).With("queueOffset", offset).With("maxMsgNums", 32).With("sysFlag", 2).With("suspendTimeoutMillis", 15_000)
}

// LitePull returns a pull that waits, and brings its own filter. That is SQL if it starts with "sql:".
func (q RocketQueue) LitePull(offset int, filter string) RocketFrame {
	subscription := RocketFilter(q.Topic, filter)
	return q.Pull(offset).With("sysFlag", 2|4|16).With("subscription", subscription.Expression).With("expressionType", subscription.Type)
}

// Peek returns a pull of every message, which does not wait.
func (q RocketQueue) Peek(offset int) RocketFrame { return q.LitePull(offset, "*").With("sysFlag", 4) }

// RocketSubscription is a filter in a heartbeat.
type RocketSubscription struct {
	Topic      string `json:"topic"`
	Type       string `json:"expressionType"`
	Expression string `json:"subString"`
}

// RocketFilter returns a subscription by tags, or by SQL if the filter starts with "sql:".
func RocketFilter(topic, filter string) RocketSubscription {
	if expression, isSQL := strings.CutPrefix(filter, "sql:"); isSQL {
		return RocketSubscription{topic, "SQL92", expression}
	}
	return RocketSubscription{topic, "TAG", filter}
}

// RocketConsumer is a consumer in a heartbeat.
type RocketConsumer struct {
	Group         string               `json:"groupName"`
	Type          string               `json:"consumeType"`
	Model         string               `json:"messageModel"`
	From          string               `json:"consumeFromWhere"`
	Subscriptions []RocketSubscription `json:"subscriptionDataSet"`
}

// PushConsumer returns one with default settings.
func PushConsumer(group, topic, filter string) RocketConsumer {
	subscriptions := []RocketSubscription{RocketFilter("%RETRY%"+group, "*"), RocketFilter(topic, filter)}
	return RocketConsumer{group, "CONSUME_PASSIVELY", "CLUSTERING", "CONSUME_FROM_LAST_OFFSET", subscriptions}
}

// Heartbeat returns one that names all of the peer's consumers.
func (p *RocketPeer) Heartbeat(consumers ...RocketConsumer) RocketFrame {
	return RocketRequest(34, nil, map[string]any{"clientID": p.ID, "consumerDataSet": consumers})
}

// Join sends the heartbeat of a peer that has one push consumer.
func (p *RocketPeer) Join(group, topic, filter string) *RocketPeer {
	p.t.Helper()
	p.Do(p.Heartbeat(PushConsumer(group, topic, filter)))
	return p
}

// Members returns a group's client ids.
func (p *RocketPeer) Members(group string) []string {
	p.t.Helper()
	var body struct{ ConsumerIDList []string }
	Check(p.t, json.Unmarshal(p.Do(RocketRequest(38, RocketFields{"consumerGroup": group}, nil)).Body, &body))
	return body.ConsumerIDList
}

// AwaitMembers asks for a group's members each time that the broker says so, until they are these.
func (p *RocketPeer) AwaitMembers(group string, ids ...string) {
	p.t.Helper()
	for {
		if told := p.NextRequest(); told.Code == 40 && told.Fields["consumerGroup"] == group && slices.Equal(p.Members(group), ids) {
			return
		}
	}
}

// Locking returns a request to lock (41) or unlock (42) queues of one group.
func (p *RocketPeer) Locking(code int, queues ...RocketQueue) RocketFrame {
	var set []map[string]any
	for _, each := range queues {
		set = append(set, map[string]any{"topic": each.Topic, "brokerName": "towline", "queueId": each.Number})
	}
	return RocketRequest(code, nil, map[string]any{"consumerGroup": queues[0].Group, "clientId": p.ID, "mqSet": set})
}

// Lock returns the numbers of the queues that the peer gets.
func (p *RocketPeer) Lock(queues ...RocketQueue) (locked []int) {
	p.t.Helper()
	var body struct{ LockOKMQSet []struct{ QueueID int } }
	Check(p.t, json.Unmarshal(p.Do(p.Locking(41, queues...)).Body, &body))
	for _, each := range body.LockOKMQSet {
		locked = append(locked, each.QueueID)
	}
	return locked
}

// Offset returns the offset with which a request is answered.
func (p *RocketPeer) Offset(request RocketFrame) int {
	p.t.Helper()
	return p.Do(request).Number("offset")
}

// Number returns a field, or -1 unless that is a number.
func (f RocketFrame) Number(name string) int {
	number, err := strconv.Atoi(f.Fields[name])
	if err != nil {
		return -1
	}
	return number
}

// RocketMessage is a message of a pull's answer, from and to IPv4 hosts.
type RocketMessage struct {
	RocketFixed
	Topic, Body string
	Properties  map[string]string
}

// RocketFixed is what comes before a message's body.
type RocketFixed struct {
	Size, Magic, Checksum uint32
	Queue, Flag           int32
	Offset, Position      int64
	SysFlag               int32
	BornTime              int64
	BornHost              [8]byte
	StoreTime             int64
	StoreHost             [8]byte
	ReconsumeTimes        int32
	HalfPosition          int64
}

// SendBack returns the request by which a group says that it has failed on the message.
func (m RocketMessage) SendBack(group string) RocketFrame {
	topic := m.Topic
	if topic == "%RETRY%"+group {
		topic = m.Properties["RETRY_TOPIC"]
	}
	return RocketRequest(36, RocketFields{"group": group, "offset": m.Position, "originTopic": topic, "delayLevel": 0, "maxReconsumeTimes": 16}, nil)
}

// Messages decodes the answer to a pull.
func (p *RocketPeer) Messages(answer RocketFrame) (messages []RocketMessage) {
	p.t.Helper()
	for input := bytes.NewReader(answer.Body); input.Len() > 0; {
		m, before := RocketMessage{Properties: map[string]string{}}, input.Len()
		Check(p.t, binary.Read(input, binary.BigEndian, &m.RocketFixed))
		m.Body, m.Topic = p.readSized(input, 4), p.readSized(input, 1)
		for entry := range strings.SplitSeq(p.readSized(input, 2), "\x02") {
			if name, value, found := strings.Cut(entry, "\x01"); found {
				m.Properties[name] = value
			}
		}
		Equal(p.t, "a message's size and magic", [2]uint32{m.Size, m.Magic}, [2]uint32{uint32(before - input.Len()), 0xDAA320A7})
		messages = append(messages, m)
	}
	return messages
}

// readSized reads a length as Java does, to which it has a sign.
func (p *RocketPeer) readSized(input io.Reader, lengthSize int) string {
	p.t.Helper()
	var length [4]byte
	_, err := io.ReadFull(input, length[4-lengthSize:])
	Check(p.t, err)
	Equal(p.t, "the sign of a length", length[4-lengthSize]>>7, 0)
	content := make([]byte, binary.BigEndian.Uint32(length[:]))
	_, err = io.ReadFull(input, content)
	Check(p.t, err)
	return string(content)
}

// Take pulls from the request's offset on, until it has at least so many messages.
func (p *RocketPeer) Take(pull RocketFrame, count int) (messages []RocketMessage) {
	p.t.Helper()
	for deadline := time.Now().Add(Patience); len(messages) < count; {
		answer, err := p.Start(pull).TryAwait()
		Check(p.t, err)
		if (answer.Code != 0 && answer.Code != 19 && answer.Code != 20) || time.Now().After(deadline) {
			p.t.Fatalf("after %d messages, a pull got the code %d (%s)", len(messages), answer.Code, answer.Remark)
		}
		messages = append(messages, p.Messages(answer)...)
		pull = pull.With("queueOffset", answer.Fields["nextBeginOffset"])
	}
	return messages
}

// Expect requires that pulls bring exactly these bodies.
func (p *RocketPeer) Expect(pull RocketFrame, bodies ...string) []RocketMessage {
	p.t.Helper()
	messages := p.Take(pull, len(bodies))
	var got []string
	for _, each := range messages {
		got = append(got, each.Body)
	}
	Equal(p.t, "the bodies", got, bodies)
	return messages
}
