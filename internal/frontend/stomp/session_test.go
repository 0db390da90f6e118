package stompfront

import (
	"bytes"
	"fmt"
	"io"
	"log/slog"
	"net"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/towline-mq/towline/internal/core"
	"github.com/towline-mq/towline/internal/engine"
	"github.com/towline-mq/towline/internal/gateway"
	"github.com/towline-mq/towline/internal/listener"
	"github.com/towline-mq/towline/internal/pipetest"
	"github.com/towline-mq/towline/internal/policy"
	"github.com/towline-mq/towline/internal/stomp"
	"github.com/towline-mq/towline/internal/store"
	"github.com/towline-mq/towline/test/seed"
)

func TestMain(m *testing.M) {
	seed.Properties()
	m.Run()
}

const largeMessageSize = 200

// play gives a whole broker some writes, each once it has come to rest, and returns what it answered. The
// broker must not panic or log an error, must let go of the connection, and must read back what it stored.
func play(t *testing.T, writes [][]byte) (answer string) {
	synctest.Test(t, func(t *testing.T) {
		var log, output pipetest.Buffer
		options := core.Options{
			Directory: t.TempDir(), Logger: slog.New(slog.NewTextHandler(&log, nil)), Memory: 16 << 20, Disk: 8 << 20, MaxTransactionMessages: 10,
			Settings: core.Settings{Settings: engine.Settings{Policy: func(string) policy.Policy { return policy.Default() }}},
		}
		running, err := core.Open(options)
		if err != nil {
			t.Fatal(err)
		}
		through := gateway.New(gateway.Options{Core: running, Logger: options.Logger, LargeMessageSize: largeMessageSize, MaxMessageSize: 1 << 20})
		sockets := listener.New(through, listener.Protocols{&Protocol{MaxSubscriptions: 4}}, options.Logger)
		near, far := net.Pipe()
		sockets.Admit(far)
		go func() { _, _ = io.Copy(&output, near) }()
		for _, each := range writes {
			if _, err := near.Write(each); err != nil {
				break
			}
			rest()
		}
		_ = near.Close()
		rest()
		if sockets.Sockets() > 0 {
			t.Error("the broker kept the connection")
		}
		sockets.Close()
		if err = running.Close(); err == nil {
			running, err = core.Open(options)
		}
		if err != nil {
			t.Fatal(err)
		}
		_ = running.Close()
		if logged := log.String(); strings.Contains(logged, "level=ERROR") {
			t.Error(logged)
		}
		answer = output.String()
	})
	return answer
}

// rest lets the bubble's clock pass any flush that was put off.
func rest() {
	time.Sleep(100 * time.Millisecond)
	synctest.Wait()
}

// FuzzSession plays scripts in which the byte 0xff ends a write. Whatever comes, the broker's frames are whole,
// or an ERROR is its last.
func FuzzSession(f *testing.F) {
	const connect = "CONNECT\naccept-version:1.2\nclient-id:c\n\n\x00"
	large := strings.Repeat("a", 2*largeMessageSize)
	for _, script := range []string{
		"CONNECT\n\n\x00SEND\ndestination:q\nreceipt:1\nJMSXGroupID:g\n\na\x00SUBSCRIBE\ndestination:q\nbrowser:true\n\n\x00\xffUNSUBSCRIBE\ndestination:q\n\n\x00",
		connect + "SUBSCRIBE\nid:1\ndestination:/topic/t.>\nack:client\nactivemq.subscriptionName:d\nselector:n > 1\n\n\x00" +
			"SEND\ndestination:/topic/t.a\nn:2\n\n" + large + "\xff" + large + "\x00\xffUNSUBSCRIBE\nid:1\nactivemq.subscriptionName:d\n\n\x00DISCONNECT\nreceipt:2\n\n\x00",
		connect + "BEGIN\ntransaction:x\n\n\x00SEND\ndestination:/temp-queue/r\nreply-to:/temp-topic/s\ntransaction:x\ncontent-length:3\n\na\x00b\x00" +
			"SUBSCRIBE\nid:1\ndestination:/temp-queue/r\nconsumer-window-size:0\nack:client-individual\n\n\x00COMMIT\ntransaction:x\n\n\x00\xffNACK\nid:a\n\n\x00",
		connect + "BEGIN\ntransaction:x\n\n\x00SEND\ndestination:q\ntransaction:x\n\n" + large + "\x00ABORT\ntransaction:x\n\n\x00SEND\ndestination:q\n\n" + large,
	} {
		f.Add([]byte(script))
	}
	f.Fuzz(func(t *testing.T, script []byte) {
		answer := []byte(play(t, bytes.SplitN(script, []byte{0xff}, 50)))
		var frames stomp.Follower
		for len(answer) > 0 {
			if frames.SawError() {
				t.Fatalf("%.100q follows an ERROR", answer)
			}
			used, _ := frames.FollowFrame(answer)
			answer = answer[used:]
		}
		if !frames.Between() {
			t.Error("the last frame is not whole")
		}
	})
}

func TestABodyComesBackWhateverItsSizeAndItsCuts(t *testing.T) {
	// The sizes at which a body leaves memory, fills its file's first piece, and has that piece written.
	edges := []int{0, largeMessageSize / 2, store.BlobPieceSize, 4 * store.BlobPieceSize, 5 * store.BlobPieceSize}
	rapid.Check(t, func(r *rapid.T) {
		size := max(rapid.SampledFrom(edges).Draw(r, "edge")+rapid.IntRange(-40, 40).Draw(r, "offset"), 0)
		body := strings.Repeat("é€a", size/6) + strings.Repeat("z", size%6)
		headers := rapid.SampledFrom([]string{"", "amq-msg-type:bytes\n", fmt.Sprintf("content-length:%d\n", size), fmt.Sprintf("content-length:%d\namq-msg-type:text\n", size)})
		frame := []byte("SEND\ndestination:q\n" + headers.Draw(r, "headers") + "\n" + body + "\x00")
		writes := [][]byte{[]byte("CONNECT\n\n\x00SUBSCRIBE\ndestination:q\n\n\x00")}
		writes = slices.AppendSeq(writes, slices.Chunk(frame, len(frame)/rapid.IntRange(1, 7).Draw(r, "writes")))
		if answer := play(t, writes); !strings.HasSuffix(answer, "\n\n"+body+"\x00") || !strings.Contains(answer, "MESSAGE\n") {
			r.Fatalf("got %d bytes: %.400q", len(answer), answer)
		}
	})
}
