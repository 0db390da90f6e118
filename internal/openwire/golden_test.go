package openwire

import (
	"bytes"
	"encoding/hex"
	"os"
	"reflect"
	"strings"
	"testing"
)

// realFrames returns the frames that ActiveMQ's own marshaller made, by name.
func realFrames(t testing.TB) map[string][]byte {
	t.Helper()
	text, err := os.ReadFile("testdata/frames.txt")
	if err != nil {
		t.Fatal(err)
	}
	frames := map[string][]byte{}
	for line := range strings.Lines(string(text)) {
		name, digits, _ := strings.Cut(strings.TrimSpace(line), " ")
		if name != "#" {
			frames[name], _ = hex.DecodeString(digits)
		}
	}
	return frames
}

var (
	header   = Header{CommandID: 7, ResponseRequired: true}
	consumer = ConsumerID{Connection: "ID:c", Session: 2, Value: 3}
	producer = ProducerID{Connection: "ID:c", Session: 2, Value: 4}
	orders   = Destination{TypeQueue, "orders"}
	news     = Destination{TypeTopic, "news"}
	local    = TransactionID{Kind: TypeLocalTransactionID, Connection: "ID:c", Value: 5}
	branch   = TransactionID{Kind: TypeXATransactionID, Format: 8, Global: "\x00\xff"}
	sixth    = MessageID{producer, 6, 106}
	denied   = Exception{"java.lang.SecurityException", "no"}
	removal  = &DestinationInfo{header, "ID:c", Destination{TypeTemporaryTopic, "ID:c:1"}, RemoveDestination, 11}
	login    = &ConnectionInfo{
		Header: header, Connection: "ID:c", ClientID: "client 😀\x00", Password: "secret", User: "ann", Manageable: true, FaultTolerant: true, ClientIP: "ip",
	}
	everyValue = map[string]any{"all": []any{
		nil, true, int8(-1), Char('é'), int16(-2), int32(-3), int64(-4), 1.5, float32(2.5), "text", []byte{1}, map[string]any{"k": int32(1)},
	}}
)

var realCommands = map[string]Command{
	"WireFormatInfo": &WireFormatInfo{Version: 12, Options: map[string]any{OptionInactivity: int64(30000)}},
	"BrokerInfo":     &BrokerInfo{Header: header, Broker: "ID:b", URL: "tcp://b", Name: "name", FaultTolerant: true, Network: true, UploadURL: "up"},
	"ConnectionInfo": login,
	"SessionInfo":    &SessionInfo{header, consumer.SessionID()},
	"ConsumerInfo": &ConsumerInfo{
		Header: header, Consumer: consumer, Browser: true, Destination: news, Prefetch: 1000, PendingLimit: 9, Selector: "a = 1",
		ClientID: "client", SubscriptionName: "sub", NoLocal: true, Retroactive: true, Priority: -5, OptimizedAcknowledge: true,
	},
	"ProducerInfo":           &ProducerInfo{Header: header, Producer: producer, Destination: orders, WindowSize: 4096},
	"TransactionInfo":        &TransactionInfo{header, "ID:c", branch, End},
	"DestinationInfo":        removal,
	"RemoveSubscriptionInfo": &RemoveSubscriptionInfo{header, "ID:c", "sub", "client"},
	"KeepAliveInfo":          &KeepAliveInfo{header},
	"ShutdownInfo":           &ShutdownInfo{header},
	"Flush":                  &Flush{header},
	"RemoveConnectionId":     &RemoveInfo{header, ConnectionID("ID:c"), -2},
	"RemoveSessionId":        &RemoveInfo{header, producer.SessionID(), -2},
	"RemoveConsumerId":       &RemoveInfo{header, consumer, -2},
	"RemoveProducerId":       &RemoveInfo{header, producer, -2},
	"ConnectionError":        &ConnectionError{header, denied, "ID:c"},
	"ConsumerControl":        &ConsumerControl{Header: header, Destination: orders, Close: true, Consumer: consumer, Prefetch: 12, Start: true},
	"ConnectionControl": &ConnectionControl{
		Header: header, Exit: true, FaultTolerant: true, Suspend: true, ConnectedBrokers: "a,b", ReconnectTo: "b", Rebalance: true, Token: []byte{1},
	},
	"ProducerAck": &ProducerAck{header, producer, 1030},
	"MessagePull": &MessagePull{Header: header, Consumer: consumer, Destination: orders, Timeout: -1},
	"MessageAck":  &MessageAck{header, orders, local, consumer, AckPoison, sixth, MessageID{producer, 8, 108}, 3, Exception{"java.lang.Throwable", "why"}},
	"TextMessage": &Message{
		Header: header, Kind: TypeTextMessage, Producer: producer, Destination: orders, Transaction: local, OriginalDestination: news,
		ID: sixth, TextView: Text("ID:view"), GroupID: Text("group"), GroupSequence: -1, CorrelationID: Text("request"), Persistent: true,
		Expiration: 2000, Priority: 7, ReplyTo: Destination{TypeTemporaryQueue, "ID:c:2"}, Timestamp: 1000, JMSType: Text("order"),
		Content: AppendModified([]byte{0, 0, 0, 10}, "é\x00😀"), Properties: AppendMap(nil, map[string]any{"n": int32(1)}),
		TargetConsumer: consumer, RedeliveryCounter: 2, UserID: Text("ann"), BrokerInTime: 13, BrokerOutTime: 14, GroupFirstForConsumer: true,
	},
	"MessageDispatch": &MessageDispatch{header, consumer, orders, &Message{
		Kind: TypeBareMessage, Producer: producer, Destination: orders, ID: sixth, DataStructure: removal, RedeliveryCounter: 3,
	}, 3},
	"NullDispatch": &MessageDispatch{Header: header, Consumer: consumer, Destination: orders},
	"MapMessage":   &Message{Header: header, Kind: TypeMapMessage, Producer: producer, Destination: orders, ID: sixth, Content: AppendMap(nil, everyValue)},
	"BlobMessage": &Message{
		Header: header, Kind: TypeBlobMessage, Producer: producer, Destination: orders, ID: sixth, BlobURL: Text("ftp://x"), BlobMimeType: Text("a/b"),
	},
	"Response":          &Response{header, 9},
	"ExceptionResponse": &ExceptionResponse{header, 9, denied},
	"DataArrayResponse": &DataArrayResponse{header, 9, []TransactionID{branch, branch}},
	"IntegerResponse":   &IntegerResponse{header, 9, 3},
}

func TestEachCommandIsReadAndWrittenAsActiveMQDoes(t *testing.T) {
	frames := realFrames(t)
	var decoder Decoder
	for name, want := range realCommands {
		if got, err := decoder.Decode(frames[name]); !reflect.DeepEqual(got, want) {
			t.Errorf("%s reads as %+v, %v", name, got, err)
		}
		if got := Append(nil, want); !bytes.Equal(got, frames[name]) {
			t.Errorf("%s is written as\n%x, and not\n%x", name, got, frames[name])
		}
	}
}

func TestAPathOfBrokersIsSkipped(t *testing.T) {
	if got, err := Decode(realFrames(t)["ConnectionInfoWithPath"]); !reflect.DeepEqual(got, login) {
		t.Errorf("it reads as %+v, %v", got, err)
	}
}

func TestEveryValueIsRead(t *testing.T) {
	if got, err := DecodeMap(AppendMap(nil, everyValue)); !reflect.DeepEqual(got, everyValue) {
		t.Errorf("it reads as %+v, %v", got, err)
	}
}
