package gateway

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"log/slog"
	"testing"
	"testing/synctest"

	"github.com/towline-mq/towline/internal/budget"
	"github.com/towline-mq/towline/internal/core"
	"github.com/towline-mq/towline/internal/engine"
	"github.com/towline-mq/towline/internal/policy"
)

func TestLongRequestsWaitForMemoryButNotForOneThatHasStopped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		running, err := core.Open(core.Options{
			Directory: t.TempDir(), Logger: slog.New(slog.DiscardHandler), Memory: 16 << 20,
			Settings: core.Settings{Settings: engine.Settings{Policy: func(string) policy.Policy { return policy.Default() }}},
		})
		if err != nil {
			t.Fatal(err)
		}
		defer running.Close()
		g, body := New(Options{Core: running}), make([]byte, 1<<20)
		_, _ = rand.Read(body)

		stopped, feed := io.Pipe()
		defer feed.CloseWithError(io.ErrUnexpectedEOF)
		go func() { _, _, _ = g.ReadRequest(t.Context(), stopped) }()
		_, _ = feed.Write(body)
		got, release, err := g.ReadRequest(t.Context(), bytes.NewReader(body))
		if err != nil || !bytes.Equal(got, body) {
			t.Fatalf("beside a request that has stopped: %d bytes, %v", len(got), err)
		}

		impatient, cancel := context.WithTimeout(t.Context(), HandshakeTimeout)
		defer cancel()
		if _, _, err := g.ReadRequest(impatient, bytes.NewReader(body)); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("with no memory left: %v", err)
		}
		if got, _, err := g.ReadRequest(t.Context(), bytes.NewReader(body[:100])); len(got) != 100 {
			t.Errorf("a short request: %v", err)
		}
		release()
		if used := running.Memory().Used(budget.Incoming); used != 0 {
			t.Errorf("%d bytes stay charged", used)
		}
	})
}
