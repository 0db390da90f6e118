package client_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/towline-mq/towline/client"
)

func noise(size int) []byte {
	body := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(body)
	return body
}

// zeros is a body of known length that takes no memory.
type zeros struct{ left int }

func (z *zeros) Len() int { return z.left }

func (z *zeros) Read(buffer []byte) (int, error) {
	if z.left == 0 {
		return 0, io.EOF
	}
	count := min(len(buffer), z.left)
	clear(buffer[:count])
	z.left -= count
	return count, nil
}

// stalled gives half of its body, and then runs a function in place of the next read.
type stalled struct {
	zeros
	at     int
	midway func() error
}

func (s *stalled) Read(buffer []byte) (int, error) {
	if midway := s.midway; midway != nil && s.left <= s.at {
		s.midway = nil
		if err := midway(); err != nil {
			return 0, err
		}
	}
	return s.zeros.Read(buffer)
}

func stallMidway(size int, midway func() error) io.Reader {
	return &stalled{zeros: zeros{size}, at: size / 2, midway: midway}
}

func TestStreamedBodiesArriveWhole(t *testing.T) {
	h := start(t, "")
	sender, receiver := h.sender("files"), h.receiver("files", &client.ReceiverOptions{Prefetch: 10})
	for _, size := range []int{0, 1000, 100 << 10, 128<<10 + 1, 12 << 20} {
		body, text := noise(size), strings.Repeat("€", size/3)
		h.send(sender, iotest.HalfReader(bytes.NewReader(body)), body, client.Text{Reader: strings.NewReader(text)}, text)
		for index, want := range [][]byte{body, body, []byte(text)} {
			var got bytes.Buffer
			delivery, err := receiver.ReceiveTo(h.ctx, &got)
			h.check(err)
			if !bytes.Equal(got.Bytes(), want) {
				t.Errorf("body %d of %d bytes differs, and has %d", index, size, got.Len())
			}
			h.check(delivery.Accept())
		}
		h.check(h.next(receiver, text).Accept())
	}
}

func TestInterruptedSendDeliversNothing(t *testing.T) {
	h := start(t, "")
	sender, broken := h.sender("files"), errors.New("the disk broke")
	if err := sender.Send(h.ctx, &client.Message{Body: stallMidway(4<<20, func() error { return broken })}); !errors.Is(err, broken) {
		t.Errorf("a failing reader gave %v", err)
	}
	ctx, cancel := context.WithCancel(h.ctx)
	defer cancel()
	if err := sender.Send(ctx, &client.Message{Body: stallMidway(4<<20, func() error { cancel(); return nil })}); !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled send gave %v", err)
	}
	h.send(sender, "after")
	h.holds("files", "after")
}

func TestSmallMessagesPassAStalledLargeOne(t *testing.T) {
	h := start(t, "")
	const size = 32 << 20
	h.send(h.sender("files"), stallMidway(size, func() error { h.holds("small"); return nil }))
	delivery, err := h.receiver("files", nil).ReceiveStream(h.ctx)
	h.check(err)
	body := delivery.Body.(io.Reader)
	_, err = io.CopyN(io.Discard, body, 1<<20)
	h.check(err)
	h.holds("small")
	if rest, err := io.Copy(io.Discard, body); err != nil || rest != size-1<<20 {
		t.Errorf("the rest has %d bytes: %v", rest, err)
	}
}

type failingWriter struct{ error }

func (w failingWriter) Write([]byte) (int, error) { return 0, w.error }

func TestMessageComesAgainWholeAfterAFailedWrite(t *testing.T) {
	h := start(t, "")
	body, full := noise(12<<20), errors.New("the disk is full")
	h.send(h.sender("files"), body)
	receiver := h.receiver("files", nil)
	if _, err := receiver.ReceiveTo(h.ctx, failingWriter{full}); !errors.Is(err, full) {
		t.Fatalf("got %v", err)
	}
	var got bytes.Buffer
	_, err := receiver.ReceiveTo(h.ctx, &got)
	h.check(err)
	if !bytes.Equal(got.Bytes(), body) {
		t.Errorf("the body differs, and has %d bytes", got.Len())
	}
}

func TestUnreadBodyIsSkipped(t *testing.T) {
	h := start(t, "")
	h.send(h.sender("files"), &zeros{12 << 20}, &zeros{12 << 20}, "small")
	receiver := h.receiver("files", nil)
	unread, err := receiver.ReceiveStream(h.ctx)
	h.check(err)
	accepted, err := receiver.ReceiveStream(h.ctx)
	h.check(err)
	if _, err := io.Copy(io.Discard, unread.Body.(io.Reader)); err == nil {
		t.Error("a skipped body read as if it were whole")
	}
	h.check(unread.Accept())
	h.check(accepted.Accept())
	h.check(receiver.Close(h.ctx))
	h.holds("files", "small")
}

func TestCutDownloadIsAnError(t *testing.T) {
	h := start(t, "")
	h.send(h.sender("files"), &zeros{32 << 20})
	delivery, err := h.receiver("files", nil).ReceiveStream(h.ctx)
	h.check(err)
	h.restart()
	if count, err := io.Copy(io.Discard, delivery.Body.(io.Reader)); err == nil {
		t.Errorf("the body ended quietly after %d bytes", count)
	}
}

// BenchmarkSmallBesideLarge times the round trip of small messages on a
// connection that 1 GiB crosses in each direction. The heap is the broker's too.
func BenchmarkSmallBesideLarge(b *testing.B) {
	const size = 1 << 30
	h := start(b, "")
	smallOut, smallIn := h.sender("small"), h.receiver("small", &client.ReceiverOptions{Prefetch: 10})
	largeOut, largeIn := h.sender("files"), h.receiver("files", nil)
	var trips []time.Duration
	b.SetBytes(2 * size)
	for b.Loop() {
		done := make(chan error, 1)
		go func() {
			err := largeOut.Send(b.Context(), &client.Message{Body: &zeros{size}})
			var delivery *client.Delivery
			if err == nil {
				delivery, err = largeIn.ReceiveTo(b.Context(), io.Discard)
			}
			if err == nil {
				err = delivery.Accept()
			}
			done <- err
		}()
		for pace := time.Tick(time.Millisecond); len(done) == 0; <-pace {
			began := time.Now()
			h.check(smallOut.Send(h.ctx, &client.Message{Body: "ping", NonPersistent: true}))
			h.check(h.next(smallIn, "ping").Accept())
			trips = append(trips, time.Since(began))
		}
		h.check(<-done)
	}
	slices.Sort(trips)
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	b.ReportMetric(trips[len(trips)/2].Seconds()*1000, "p50-ms")
	b.ReportMetric(trips[len(trips)*99/100].Seconds()*1000, "p99-ms")
	b.ReportMetric(float64(memory.HeapSys>>20), "heap-MiB")
}
