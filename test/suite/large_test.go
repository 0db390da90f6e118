package suite

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/Azure/go-amqp"

	"github.com/towline-mq/towline/client"
	. "github.com/towline-mq/towline/test/harness"
)

const blobs = "*.blob"

// measured is a stream that tells its length, so the client sends it as it is read.
type measured struct {
	io.Reader
	length int
}

func (m measured) Len() int { return m.length }

func streamed(label string, length int) *client.Message {
	return &client.Message{Subject: label, Body: measured{Stream(label, length), length}}
}

func streamer(t *testing.T, address string) *client.Sender {
	t.Helper()
	sender, err := Dial(t, address).NewSender(Context(t), "work")
	Check(t, err)
	return sender
}

// expectStream streams the next message of "work", checks it and accepts it.
func expectStream(t *testing.T, address, label string, length int) *client.Delivery {
	t.Helper()
	receiver, err := Dial(t, address).NewReceiver(Context(t), "work", nil)
	Check(t, err)
	got, want := sha256.New(), sha256.New()
	delivery, err := receiver.ReceiveTo(Context(t), got)
	Check(t, err)
	_, err = io.Copy(want, Stream(label, length))
	Check(t, err)
	Equal(t, "the next message", delivery.Subject, label)
	Equal(t, "the checksum", got.Sum(nil), want.Sum(nil))
	Check(t, errors.Join(delivery.Accept(), receiver.Close(Context(t))))
	return delivery
}

// awaitNoFiles waits until the broker has no such file, by name or by descriptor.
func (s scene) awaitNoFiles(t *testing.T, pattern string) {
	t.Helper()
	Eventually(t, func() error {
		open, _ := s.OpenFiles()
		open = slices.DeleteFunc(open, func(name string) bool { return !strings.Contains(name, filepath.Ext(pattern)) })
		if files := s.Files(pattern); len(files)+len(open) > 0 {
			return fmt.Errorf("the broker still has the files %q and descriptors for %q", files, open)
		}
		return nil
	})
}

func (s scene) awaitUpload(t *testing.T) {
	t.Helper()
	Eventually(t, func() error {
		if len(s.Files(blobs)) == 0 {
			return errors.New("no upload has begun")
		}
		return nil
	})
}

// halfUpload starts a send through a proxy that stalls halfway, and returns its result's channel.
func (s scene) halfUpload(t *testing.T) (*Proxy, <-chan error) {
	t.Helper()
	proxy, result := s.Proxy(), make(chan error, 1)
	sender, ctx := streamer(t, proxy.Address), Context(t)
	proxy.ToBroker.StallAfter(4 << 20)
	go func() { result <- sender.Send(ctx, streamed("unfinished", 8<<20)) }()
	proxy.ToBroker.AwaitStall()
	s.awaitUpload(t)
	return proxy, result
}

func TestOnlyAMessageOverTheThresholdGetsAFile(t *testing.T) {
	s := start(t, "")
	s.send(Threshold.Message("at"))
	Equal(t, "files", len(s.Files(blobs)), 0)
	s.send(JustLarge.Message("over"))
	Equal(t, "files", len(s.Files(blobs)), 1)
}

func TestFanOutAndDeadLettersShareOneFile(t *testing.T) {
	s := start(t, "")
	for _, group := range []string{"topic://work::a", "topic://work::b"} {
		s.subscribe(group)
	}
	peer := s.Connect()
	peer.Sender("topic://work").Send(Large.Message("m"))
	file := s.Files(blobs)
	Equal(t, "files", len(file), 1)
	peer.Receiver("topic://work::a").Consume("m")
	peer.Receiver("topic://work::b").Expect("m").Reject()
	peer.Sync()

	s.Restart()
	Equal(t, "files", s.Files(blobs), file)
	s.Connect().Receiver("DLQ").Consume("m")
	s.awaitNoFiles(t, blobs)
}

func TestMessagesFarOverTheMemoryLimitAreStreamed(t *testing.T) {
	const length = 96 << 20
	s := start(t, limits("memory = '16MiB'"))
	Check(t, streamer(t, s.Address).Send(Context(t), streamed("streamed", length)))
	expectStream(t, s.Address, "streamed", length)
	s.send(Size(48 << 20).Message("whole"))
	s.consumer().Consume("whole")
	if peak, known := s.PeakMemory(); known && peak > 48<<20 {
		t.Fatalf("the broker took %d MiB of memory", peak>>20)
	}
}

func TestCommandLineStreamsAPipeIntoAFile(t *testing.T) {
	const length = 5<<20 + 1
	s := start(t, "")
	send := Command(t, "send", "--url", s.Address, "work")
	send.Stdin = Stream("piped", length)
	output := filepath.Join(t.TempDir(), "output")
	for _, run := range []func() ([]byte, error){
		send.CombinedOutput, Command(t, "receive", "--url", s.Address, "work", "--timeout", Patience.String(), "--output", output).CombinedOutput,
	} {
		if text, err := run(); err != nil {
			t.Fatalf("%v: %s", err, text)
		}
	}
	content, err := os.ReadFile(output)
	Check(t, err)
	Equal(t, "the checksum", sha256.Sum256(content), sha256.Sum256(Body("piped", length)))
	Equal(t, "the depth", s.Queue("work").Depth, 0)
}

func TestOversizedMessageIsRefusedAndItsConnectionLives(t *testing.T) {
	s := start(t, limits("max_message_size = '1MiB'", "max_header_size = '8KiB'"))
	connection := Dial(t, s.Address)
	send := func(message *client.Message) error {
		sender, err := connection.NewSender(Context(t), "work")
		Check(t, err)
		return sender.Send(Context(t), message)
	}
	Fails(t, send(streamed("oversized", 8<<20)), "max_message_size")
	for _, length := range []int{16 << 10, 512 << 10} {
		Fails(t, send(&client.Message{Properties: map[string]any{"padding": strings.Repeat("x", length)}}), "max_header_size")
	}
	s.awaitNoFiles(t, blobs)
	Check(t, send(streamed("allowed", 1000<<10)))
	expectStream(t, s.Address, "allowed", 1000<<10)
	s.send(Size(1 << 20).Message("at the limit"))
}

// gate is a reader that fails once it is opened.
type gate chan struct{}

func (g gate) Read([]byte) (int, error) {
	<-g
	return 0, errors.New("the source broke")
}

func TestEveryEndOfAMessageFreesItsFile(t *testing.T) {
	config := Policy("full", "max_messages = 1", "on_full = 'reject'") + Policy("ring", "max_messages = 1", "on_full = 'drop-oldest'") +
		Policy("waiting", "max_messages = 1") + policy("dead_letter_queue = ''")
	everySize(t, config, func(t *testing.T, s scene) {
		peer := s.Connect()
		producer, anonymous := peer.Sender("work"), peer.Sender("")
		consume := func(settle func(*Delivery), options ...ReceiverOption) {
			producer.Send(s.Message("m"))
			consumer := peer.Receiver("work", options...)
			settle(consumer.Expect("m"))
			consumer.Close()
		}
		for _, end := range []struct {
			name string
			run  func()
		}{
			{"acknowledgement", func() { consume((*Delivery).Accept) }},
			{"pre-settled delivery", func() { consume(func(*Delivery) {}, Presettled) }},
			{"rejection", func() { consume((*Delivery).Reject) }},
			{"no subscriber", func() { anonymous.Send(s.Message("m", To("topic://empty"))) }},
			{"repeat", func() {
				anonymous.Send(Small.Message("m", To("keyed"), DuplicateKey("k")), s.Message("m", To("keyed"), DuplicateKey("k")))
			}},
			{"refusal", func() {
				anonymous.Send(Small.Message("filling", To("full")))
				Refused(t, anonymous.TrySend(s.Message("m", To("full"))), exceeded)
			}},
			{"drop", func() { anonymous.Send(s.Message("m", To("ring")), Small.Message("newer", To("ring"))) }},
			{"disconnect while blocked", func() {
				other := s.Connect()
				sender := other.Sender("waiting")
				sender.Send(Small.Message("filling"))
				sender.Start(s.Message("m"))
				s.Await("waiting", func(queue Destination) bool { return queue.BlockedSends == 1 })
				other.Crash()
			}},
			{"rollback", func() {
				worker := s.Worker()
				worker.Send("work", s.Message("m"))
				worker.Rollback()
			}},
			{"close in a transaction", func() {
				worker := s.Worker()
				worker.Send("work", s.Message("m"))
				worker.Close()
			}},
			{"expiry", func() { producer.Send(s.Message("m", TimeToLive(time.Millisecond))) }},
			{"purge", func() {
				producer.Send(s.Message("m"), s.Message("n", NonPersistent))
				Equal(t, "purged messages", s.Purge("work"), 2)
			}},
			{"queue deletion", func() {
				anonymous.Send(s.Message("held", To("doomed")), s.Message("waiting", To("doomed")))
				s.Connect().Receiver("doomed", Prefetch(1)).Expect("held")
				s.Delete("doomed")
			}},
			{"kill", func() {
				producer.Send(s.Message("m", NonPersistent))
				s.Worker().Send("work", s.Message("staged"))
				s.Restart()
			}},
		} {
			t.Log("ending by", end.name)
			end.run()
			s.AwaitDepth("work", 0)
			s.awaitNoFiles(t, blobs)
		}
	})
}

func TestUnfinishedUploadNeverAppearsAndLeavesNothing(t *testing.T) {
	t.Parallel()
	for name, interrupt := range map[string]func(*testing.T, scene){
		"abort": func(t *testing.T, s scene) {
			sender, broken, ctx, result := streamer(t, s.Address), make(gate), Context(t), make(chan error, 1)
			go func() {
				result <- sender.Send(ctx, &client.Message{Body: measured{io.MultiReader(Stream("half", 4<<20), broken), 8 << 20}})
			}()
			s.awaitUpload(t)
			close(broken)
			Fails(t, <-result, "the source broke")
		},
		"disconnect": func(t *testing.T, s scene) {
			proxy, result := s.halfUpload(t)
			proxy.Cut()
			Fails(t, <-result)
		},
		"stall": func(t *testing.T, s scene) { s.halfUpload(t) },
		"kill": func(t *testing.T, s scene) {
			s.halfUpload(t)
			s.Restart()
		},
	} {
		t.Run(name, func(t *testing.T) {
			config := ""
			if name == "stall" {
				config = limits("upload_timeout = '1500ms'")
			}
			s := start(t, config)
			interrupt(t, s)
			s.awaitNoFiles(t, blobs)
			s.send(s.Message("next"))
			Equal(t, "the depth", s.Queue("work").Depth, 1)
			s.consumer().Consume("next")
		})
	}
}

func TestCutTransfersAndARestart(t *testing.T) {
	const length = 24 << 20
	s := start(t, "")
	Check(t, streamer(t, s.Address).Send(Context(t), streamed("delivered", length)))
	downward := s.Proxy()
	consumer := downward.Connect().Receiver("work", NoCredit)
	downward.ToClient.StallAfter(length / 2)
	Check(t, consumer.Link.IssueCredit(1))
	downward.ToClient.AwaitStall()
	upward, _ := s.halfUpload(t)
	upward.Cut()
	downward.Cut()
	s.AwaitConsumers("work", 0)

	s.Restart()
	s.send(s.Message("small"))
	Equal(t, "the depth", s.Queue("work").Depth, 2)
	Equal(t, "marked redelivered", expectStream(t, s.Address, "delivered", length).Count > 1, true)
	s.consumer().Consume("small")
	s.awaitNoFiles(t, blobs)
}

func TestBrokenConnectionsLeakNoDescriptors(t *testing.T) {
	s := start(t, "")
	s.send(Size(16 << 20).Message("m"))
	count := func() (total int) {
		names, known := s.OpenFiles()
		if !known {
			t.Skip("this system does not list a process's descriptors")
		}
		// The journal opens its next segment when it likes.
		return len(slices.DeleteFunc(names, func(name string) bool { return strings.HasSuffix(name, ".journal") }))
	}
	before := count()
	for range 4 {
		proxy := s.Proxy()
		consumer := proxy.Connect().Receiver("work", NoCredit)
		proxy.ToClient.StallAfter(1 << 20)
		Check(t, consumer.Link.IssueCredit(1))
		proxy.ToClient.AwaitStall()
		proxy.Cut()
	}
	Eventually(t, func() error {
		if after := count(); after > before {
			return fmt.Errorf("the broker had %d descriptors, and has %d", before, after)
		}
		return nil
	})
}

// The transfer takes twice as long as each limit.
const (
	slowLimits = "[limits]\nidle_timeout = '2s'\nupload_timeout = '2s'\n[[policy]]\nmatch = 'work'\nhold_limit = '2s'\n"
	slowRate   = 2 << 20
	slowLength = 4 * slowRate
)

func TestSlowDeliveryFiresNoTimerAndSmallMessagesPassIt(t *testing.T) {
	s := start(t, slowLimits)
	s.send(Size(slowLength).Message("large"))
	proxy := s.Proxy()
	proxy.ToClient.Throttle(slowRate)
	peer := proxy.Connect()
	small, large := peer.Receiver("small"), peer.Receiver("work")
	producer := s.Connect().Sender("small")
	// Each waits for the one before, so only a short queue ahead of them lets all three pass.
	for _, label := range Labels("small", 3) {
		producer.Send(s.Message(label))
		small.Consume(label)
	}
	if large.Link.Prefetched() != nil {
		t.Fatal("the small messages waited behind the large one")
	}
	large.Expect("large").WithCount(0).Accept()
	s.AwaitRemoved("work", "acknowledged", 1)
}

func TestSlowUploadFiresNoTimerAndSmallMessagesPassIt(t *testing.T) {
	s := start(t, slowLimits)
	proxy := s.Proxy()
	connection, ctx, result := Dial(t, proxy.Address), Context(t), make(chan error, 1)
	large, err := connection.NewSender(ctx, "work")
	Check(t, err)
	small, err := connection.NewSender(ctx, "work")
	Check(t, err)
	proxy.ToBroker.Throttle(slowRate)
	go func() { result <- large.Send(ctx, streamed("large", slowLength)) }()
	s.awaitUpload(t)
	Check(t, small.Send(ctx, streamed("small", 100)))
	Check(t, <-result)
	expectStream(t, s.Address, "small", 100)
	expectStream(t, s.Address, "large", slowLength)
}

func TestDamagedBodyIsSetAsideAndBlocksNothing(t *testing.T) {
	t.Parallel()
	for name, damage := range map[string]func(*testing.T, string){
		"first piece": func(t *testing.T, path string) { Corrupt(t, path, 10) },
		"later piece": func(t *testing.T, path string) { Corrupt(t, path, 2<<20) },
		"truncated":   func(t *testing.T, path string) { Check(t, os.Truncate(path, 1<<20)) },
		"missing":     func(t *testing.T, path string) { Check(t, os.Remove(path)) },
	} {
		for _, running := range []bool{true, false} {
			t.Run(fmt.Sprintf("%s/running=%t", name, running), func(t *testing.T) {
				s := start(t, "")
				s.send(Large.Message("damaged", Ordering("A")), s.Message("behind", Ordering("A")))
				path := s.Files(blobs)[0]
				s.ExpectErrors(filepath.Base(path))
				if !running {
					s.Kill()
				}
				if damage(t, path); !running {
					s.Start()
				}

				// A transfer that has begun can only be ended with its link.
				peer := s.Connect()
				consumer := peer.Receiver("work")
				delivery, err := consumer.TryNext(Patience)
				if err != nil && !errors.Is(err, context.DeadlineExceeded) {
					Refused(t, err, amqp.ErrCondInternalError, "damaged")
					// In the same session, go-amqp may reuse the handle before it has answered the detach.
					peer.Session, err = peer.Conn.NewSession(Context(t), nil)
					Check(t, err)
					delivery, err = peer.Receiver("work").TryNext(Patience)
				}
				Check(t, err)
				Equal(t, "the next message", delivery.Label, "behind")
				s.AwaitRemoved("work", "damaged", 1)
				s.awaitNoFiles(t, blobs)
				Mentions(t, s.Log(), filepath.Base(path))
				if name != "missing" && len(s.Files("damaged/*")) == 0 {
					t.Fatal("the file was not kept for the operator")
				}
			})
		}
	}
}
