package amqpfront_test

import (
	"bytes"
	"encoding/binary"
	"io"
	"log/slog"
	"math"
	"net"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	amqpfront "github.com/towline-mq/towline/internal/frontend/amqp"
	"github.com/towline-mq/towline/internal/gateway"
	"github.com/towline-mq/towline/internal/listener"

	"github.com/towline-mq/towline/internal/amqp"
	"github.com/towline-mq/towline/internal/core"
	"github.com/towline-mq/towline/internal/engine"
	"github.com/towline-mq/towline/internal/pipetest"
	"github.com/towline-mq/towline/internal/policy"
)

// A script is frames without their headers, so that a mutation may change a frame's length.
const (
	frameEnd        = "\xfe\xfd"
	frameHeaderSize = 8
)

func scriptFrame(body amqp.Performative, payload ...[]byte) []byte {
	frame := must(amqp.AppendFrame(nil, amqp.Frame{Body: body, Payload: slices.Concat(payload...)}))
	return append(frame[frameHeaderSize:], frameEnd...)
}

func sampleScripts() [][]byte {
	attach := func(handle uint32, with amqp.Attach) []byte {
		with.Name, with.Handle, with.SenderSettleMode = string(rune('a'+handle)), handle, amqp.SendMixed
		return scriptFrame(&with)
	}
	receive := func(source amqp.Source) []byte {
		return slices.Concat(attach(1, amqp.Attach{Role: amqp.Receiver, Source: &source}), scriptFrame(&amqp.Flow{
			IncomingWindow: 99, HasHandle: true, Handle: 1, HasLinkCredit: true, LinkCredit: 3, HasDeliveryCount: true,
		}))
	}
	send := func(id uint32, with amqp.Transfer, payload ...[]byte) []byte {
		with.DeliveryID, with.HasDeliveryID, with.HasMessageFormat = id, true, true
		return scriptFrame(&with, payload...)
	}
	settle := func(state amqp.State) []byte {
		return scriptFrame(&amqp.Disposition{Role: amqp.Receiver, Settled: true, State: state})
	}
	sender := func(address string) []byte { return attach(0, amqp.Attach{Target: &amqp.Target{Address: address}}) }
	small, large := encode("a", "n", int32(1), "JBM_ORDERING_GROUP_ID", "o", "_AMQ_DUPL_ID", "k"), encode(strings.Repeat("a", 300))
	selector := amqp.Fields{"s": amqp.Described{Descriptor: amqp.Symbol("apache.org:selector-filter:string"), Value: "n = 1"}}
	within := amqp.State{TxnID: bytes.Repeat(binary.BigEndian.AppendUint64(nil, 1), 2)} // the first connection's first transaction
	trail := slices.Concat(make([]byte, 16), []byte("\x01origin-of-a-hop!\x01n\x00\x00"))
	hop := envelope(append([]byte{1, 0, 0, byte(len(trail))}, trail...))
	routed := []amqp.Symbol{routeLink}
	return [][]byte{
		slices.Concat(sender("q"), send(0, amqp.Transfer{}, small), receive(amqp.Source{Address: "q", Filter: selector}),
			settle(amqp.State{Outcome: amqp.Rejected}), scriptFrame(&amqp.Detach{Handle: 1, Closed: true}), scriptFrame(&amqp.End{})),
		slices.Concat(sender("topic://t"), receive(amqp.Source{Address: "t", Durable: amqp.DurableUnsettledState, ExpiryPolicy: amqp.ExpiryNever,
			Capabilities: []amqp.Symbol{amqp.CapabilityTopic, amqp.CapabilityShared}}),
			send(0, amqp.Transfer{More: true}, large[:250]), scriptFrame(&amqp.Transfer{}, large[250:]), settle(amqp.State{Outcome: amqp.Released})),
		slices.Concat(sender(""), receive(amqp.Source{Dynamic: true}), send(0, amqp.Transfer{More: true}, large), scriptFrame(&amqp.Transfer{Aborted: true}),
			send(1, amqp.Transfer{Settled: true}, small), scriptFrame(&amqp.Close{})),
		slices.Concat(sender("q"), receive(amqp.Source{Address: "q"}), attach(2, amqp.Attach{Coordinator: &amqp.Coordinator{}}),
			send(0, amqp.Transfer{Handle: 2}, amqp.AppendDeclare(nil)), send(1, amqp.Transfer{}, small), settle(accepting(within)),
			send(2, amqp.Transfer{State: within}, large), send(3, amqp.Transfer{Handle: 2}, amqp.AppendDischarge(nil, within.TxnID, false))),
		slices.Concat(receive(amqp.Source{Address: "q", DistributionMode: amqp.DistributionCopy}),
			attach(0, amqp.Attach{Target: &amqp.Target{Address: "queue://q"}, DesiredCapabilities: routed}),
			attach(2, amqp.Attach{Role: amqp.Receiver, Source: &amqp.Source{Address: advertAddress}, DesiredCapabilities: routed}),
			send(0, amqp.Transfer{MessageFormat: routeFormat}, hop, small), send(1, amqp.Transfer{MessageFormat: routeFormat, More: true}, hop, large)),
	}
}

// FuzzSession plays frames to a whole broker, which comes to rest after each.
// It must not panic or log an error, must let go of the connection, and must
// be able to read back what it stored.
func FuzzSession(f *testing.F) {
	for _, script := range sampleScripts() {
		f.Add(script)
	}
	f.Fuzz(func(t *testing.T, script []byte) {
		synctest.Test(t, func(t *testing.T) {
			var log pipetest.Buffer
			options := core.Options{
				Directory: t.TempDir(), Logger: slog.New(slog.NewTextHandler(&log, nil)), Memory: 16 << 20, Disk: 2 << 20, MaxTransactionMessages: 10,
				Settings: core.Settings{Settings: engine.Settings{Policy: func(string) policy.Policy { return policy.Default() }}},
			}
			running := must(core.Open(options))
			through := gateway.New(gateway.Options{Core: running, Logger: options.Logger, LargeMessageSize: 200, MaxMessageSize: 1 << 16})
			protocol := amqpfront.WithKnownTransactionIDs{Protocol: newProtocol(options.Logger, 0)}
			sockets := listener.New(through, listener.Protocols{protocol}, options.Logger)
			play(sockets, script)
			if sockets.Sockets() > 0 {
				t.Error("the broker kept the connection")
			}
			sockets.Close()
			check(running.Close())
			check(must(core.Open(options)).Close())
			if log.Contains("level=ERROR") || log.Contains("panic") {
				t.Error(log.String())
			}
		})
	})
}

func play(sockets *listener.Listener, script []byte) {
	near, far := net.Pipe()
	sockets.Admit(far)
	go func() { _, _ = io.Copy(io.Discard, near) }()
	opening := slices.Concat(
		scriptFrame(&amqp.Open{ContainerID: "c", MaxFrameSize: 512, DesiredCapabilities: []amqp.Symbol{routeVersion}}),
		scriptFrame(&amqp.Begin{IncomingWindow: 99, OutgoingWindow: math.MaxInt32, HandleMax: 9}))
	_, _ = near.Write([]byte(amqp.HeaderAMQP))
	for body := range bytes.SplitSeq(append(opening, script...), []byte(frameEnd)) {
		header := append(binary.BigEndian.AppendUint32(nil, uint32(frameHeaderSize+len(body))), 2, 0, 0, 0)
		if _, err := near.Write(append(header, body...)); err != nil {
			break
		}
		synctest.Wait()
	}
	_ = near.Close()
	time.Sleep(100 * time.Millisecond) // of the bubble's clock, for a flush that was put off
	synctest.Wait()
}
