package suite

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/Azure/go-amqp"

	. "github.com/towline-mq/towline/test/harness"
)

const exceeded = amqp.ErrCondResourceLimitExceeded

func TestFullDestinationRejects(t *testing.T) {
	everywhere(t, policy("max_messages = 2", "on_full = 'reject'"), func(t *testing.T, s scene) {
		producer := s.producer()
		results := producer.TryAll(s.Messages(Labels("m", 3))...)
		Check(t, errors.Join(results[:2]...))
		Refused(t, results[2], exceeded, "max_messages")

		consumer := s.consumer()
		consumer.Consume("m1")
		consumer.Peer.Sync()
		producer.Send(s.Message("m4"))
		consumer.Consume("m2", "m4")
	})
}

func TestFullDestinationBlocksOnlyItsOwnSends(t *testing.T) {
	everywhere(t, policy("max_messages = 2"), func(t *testing.T, s scene) {
		peer := s.Connect()
		producer := peer.Sender(s.target)
		producer.Send(s.Message("m1"), s.Message("m2"))
		third, fourth := producer.Start(s.Message("m3")), producer.Start(s.Message("m4"))
		peer.Sender("other").Send(s.Message("unrelated"))
		Equal(t, "answers while it is full", len(third)+len(fourth), 0)
		Equal(t, "the depth", s.Queue(s.queue).Depth, 2)

		consumer := peer.Receiver(s.source)
		consumer.Consume("m1")
		Check(t, <-third)
		Equal(t, "answers while it is full again", len(fourth), 0)
		consumer.Consume("m2", "m3", "m4")
		Check(t, <-fourth)
	})
}

func TestFullDestinationDropsItsOldest(t *testing.T) {
	everywhere(t, policy("max_messages = 2", "on_full = 'drop-oldest'"), func(t *testing.T, s scene) {
		s.send(s.Messages(Labels("m", 4))...)
		s.AwaitRemoved(s.queue, "dropped", 2)
		s.Connect().Sync()
		s.Restart()
		Equal(t, "the depth", s.Queue(s.queue).Depth, 2)
		s.consumer().Consume("m3", "m4")
	})
}

func TestByteLimitCountsWholeMessages(t *testing.T) {
	t.Parallel()
	for _, size := range sizes() {
		t.Run(fmt.Sprint(size), func(t *testing.T) {
			s := start(t, policy(fmt.Sprint("max_bytes = ", 2*size), "on_full = 'reject'")+Policy("blocking", fmt.Sprint("max_bytes = ", size-1)))
			producer := s.producer()
			producer.Send(size.Message("m1"), size.Message("m2"))
			Refused(t, producer.TrySend(Size(0).Message("m3")), exceeded, "max_bytes")
			// No consumer could make room for this one, so it must not wait.
			Refused(t, s.Connect().Sender("blocking").TrySend(size.Message("m")), amqp.ErrCondMessageSizeExceeded, "max_bytes")
			s.consumer().Consume("m1", "m2")
		})
	}
}

// fill sends batches until a message is refused, and returns the labels of the
// accepted ones and the refusal. It gives up after limit bytes.
func fill(t *testing.T, sender *Sender, size Size, prefix string, limit int, options ...Option) (accepted []string, refusal error) {
	t.Helper()
	for batch := 0; refusal == nil; batch++ {
		if len(accepted)*int(size) > limit {
			t.Fatalf("%d messages of %d bytes were accepted, which is over the limit of %d", len(accepted), size, limit)
		}
		labels := Labels(fmt.Sprint(prefix, batch, "."), size.Scale(800)/4)
		for index, err := range sender.TryAll(size.Messages(labels, options...)...) {
			if err == nil {
				accepted = append(accepted, labels[index])
			} else if refusal == nil {
				refusal = err
			}
		}
	}
	return accepted, refusal
}

// resumes requires that a send is accepted again with no help.
func resumes(t *testing.T, sender *Sender, message *amqp.Message) {
	t.Helper()
	Eventually(t, func() error { return sender.TrySend(message) })
}

func TestAtTheDiskLimitSendsFailAndConsumersWork(t *testing.T) {
	t.Parallel()
	for _, size := range sizes() {
		t.Run(fmt.Sprint(size), func(t *testing.T) {
			limit := max(4<<20, 6*int(size))
			s := start(t, limits(fmt.Sprint("disk = ", limit)))
			peer := s.Connect()
			named := peer.Sender("work")
			stored, refusal := fill(t, named, size, "named", limit)
			Refused(t, refusal, exceeded, "disk")
			// Each write takes whole blocks, so a slow sender may be refused until compaction has won the rest back.
			Eventually(t, func() error {
				more, _ := fill(t, named, size, fmt.Sprint("after", len(stored), "."), limit)
				if stored = append(stored, more...); len(stored)*int(size) < limit/2 {
					return fmt.Errorf("only %d messages of %d bytes fit in %d", len(stored), size, limit)
				}
				return nil
			})
			more, refusal := fill(t, peer.Sender(""), size, "anonymous", limit, To("work"))
			Refused(t, refusal, exceeded, "disk")

			worker := s.Worker()
			for refused := s.Queue("work").Refused; s.Queue("work").Refused == refused && s.DiskUse() <= limit; {
				worker.Send("work", size.Message("transacted"))
			}
			Fails(t, worker.TryCommit(), "disk")
			if use := s.DiskUse(); use > limit {
				t.Fatalf("the directory has %d bytes, and the limit is %d", use, limit)
			}

			consumer := peer.Receiver("work")
			consumer.Consume(append(stored, more...)...)
			resumes(t, named, size.Message("resumed"))
			consumer.Consume("resumed")
		})
	}
}

func TestMessagesSentSinglyGetHalfOfTheDiskLimit(t *testing.T) {
	const limit = 2 << 20
	s := start(t, limits(fmt.Sprint("disk = ", limit)))
	producer, labels := s.producer(), Labels("m", limit/2/int(s.Size))
	for _, label := range labels {
		resumes(t, producer, s.Message(label))
	}
	s.consumer().Consume(labels...)
}

// occupy takes all the free space of a volume, by adding to a file there.
func occupy(t *testing.T, path string) {
	t.Helper()
	file, err := os.OpenFile(path, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	Check(t, err)
	defer file.Close()
	for block := make([]byte, 64<<10); err == nil; {
		_, err = file.Write(block)
	}
	if !errors.Is(err, syscall.ENOSPC) {
		t.Fatal(err)
	}
}

// killWithItsReserve does not kill the broker between giving up its reserve and taking it back.
func (s scene) killWithItsReserve(t *testing.T) {
	t.Helper()
	Eventually(t, func() error {
		resume := s.Suspend()
		if info, err := os.Stat(filepath.Join(s.Data, "reserve")); err != nil || info.Size() == 0 {
			resume()
			return errors.New("the broker has no reserve")
		}
		return nil
	})
	s.Kill()
}

func TestOnAFullVolumeTheBrokerRestartsServesAndFreesSpace(t *testing.T) {
	t.Parallel()
	for _, size := range sizes() {
		t.Run(fmt.Sprint(size), func(t *testing.T) {
			t.Parallel()
			const capacity = 32 << 20
			volume := Volume(t, capacity)
			s := scene{New(t, filepath.Join(volume, "data"), ""), size, "work", "work", "work"}
			s.Start()
			intruder, producer := filepath.Join(volume, "intruder"), s.producer()
			stored := Labels("m", 2*size.Scale(2500))
			producer.Send(size.Messages(stored)...)

			racing := producer.Start(size.Message("racing"))
			// An intruder that also took the reserve, as it is given up, would rightly stop the broker.
			resume := s.Suspend()
			occupy(t, intruder)
			resume()
			if err := <-racing; err == nil {
				stored = append(stored, "racing")
			} else {
				Refused(t, err, exceeded, "disk")
			}
			more, refusal := fill(t, producer, size, "more", capacity)
			Refused(t, refusal, exceeded, "disk")

			s.killWithItsReserve(t)
			occupy(t, intruder)
			const refusing = `msg="refusing messages" reason="the disk is full`
			full, refusals := s.DiskUse(), strings.Count(s.Log(), refusing)
			s.Start()
			// The status may soon be past it, if compaction frees enough.
			s.AwaitLog(refusing, refusals+1)
			consumer := s.consumer()
			consumer.Consume(append(stored, more...)...)
			s.AwaitDepth("work", 0)
			Eventually(t, func() error {
				if use := s.DiskUse(); use > full-len(stored)*int(size)/4 {
					return fmt.Errorf("the directory had %d bytes when it was full, and has %d when it is drained", full, use)
				}
				return nil
			})

			Check(t, os.Remove(intruder))
			resumes(t, s.producer(), size.Message("resumed"))
			consumer.Consume("resumed")
		})
	}
}

func TestDiskUseFollowsLiveData(t *testing.T) {
	// The limit makes the journal's segments 1 MiB, and each gets a straggler.
	s := start(t, limits("disk = '64MiB'"))
	peer := s.Connect()
	fast, slow, consumer := peer.Sender("work"), peer.Sender("stragglers"), peer.Receiver("work")
	stragglers, labels := Labels("straggler", 96), Labels("m", 16)
	batch := Size(64 << 10).Messages(labels)
	for _, straggler := range stragglers {
		slow.Send(s.Message(straggler))
		fast.Send(batch...)
		consumer.Consume(labels...)
	}
	Eventually(t, func() error {
		if use := s.DiskUse(); use > 16<<20 {
			return fmt.Errorf("96 KiB of messages take %d MiB", use>>20)
		}
		return nil
	})
	peer.Sync()

	s.Restart()
	Equal(t, "the fast queue's depth", s.Queue("work").Depth, 0)
	s.Connect().Receiver("stragglers").Consume(stragglers...)
}

func TestPurgeWorksAtTheDiskLimit(t *testing.T) {
	const limit, size = 4 << 20, Size(128)
	s := start(t, limits(fmt.Sprint("disk = ", limit)))
	producer := s.producer()
	stored, refusal := fill(t, producer, size, "m", limit)
	Refused(t, refusal, exceeded, "disk")
	Equal(t, "purged messages", s.Purge("work"), len(stored))
	resumes(t, producer, s.Message("resumed"))

	s.Restart()
	Equal(t, "the depth", s.Queue("work").Depth, 1)
	s.consumer().Consume("resumed")
}

func TestAtTheMemoryLimitSendsFailAndConsumersWork(t *testing.T) {
	const limit, size = 1 << 20, Size(128)
	s := start(t, limits(fmt.Sprint("memory = ", limit)))
	// Each message takes at least 16 bytes of memory.
	stored, refusal := fill(t, s.producer(), size, "m", limit/16*int(size))
	Refused(t, refusal, exceeded, "limits.memory", "indexes of stored messages take the most", "consume or purge")

	s.Restart()
	consumer := s.consumer()
	consumer.Consume(stored...)
	resumes(t, s.producer(), s.Message("resumed"))
	consumer.Consume("resumed")
}

func TestNonPersistentBacklogSpillsToDisk(t *testing.T) {
	const size, count = Size(64 << 10), 2048
	s := start(t, limits("memory = '16MiB'"))
	producer, labels := s.producer(), Labels("m", count)
	for first := 0; first < count; first += 64 {
		producer.Send(size.Messages(labels[first:][:64], NonPersistent)...)
	}
	if len(s.Files("*.spill")) == 0 {
		t.Fatal("nothing has spilled")
	}
	s.consumer(Prefetch(64)).Consume(labels...)
	if peak, known := s.PeakMemory(); known && peak > count*int(size)/2 {
		t.Fatalf("a backlog of 128 MiB took %d MiB of memory", peak>>20)
	}
	s.awaitNoFiles(t, "*.spill")
}
