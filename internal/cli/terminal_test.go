package cli

import (
	"bytes"
	"context"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"
)

func TestTextForATerminalKeepsItsCharactersAndLosesItsControls(t *testing.T) {
	var out strings.Builder
	in := iotest.OneByteReader(strings.NewReader("é😀\t\x1b[2J\u009b\r\n\xf0\x9f"))
	if err := copyText(&out, in, make([]byte, 8), printable); err != nil {
		t.Fatal(err)
	}
	if want := "é😀\t\\x1b[2J\\u009b\\r\n\ufffd\ufffd"; out.String() != want {
		t.Errorf("got %q, want %q", out.String(), want)
	}
}

func TestProgressBarIsOnlyForLargeBodies(t *testing.T) {
	for size, drawn := range map[int]bool{100: false, 4 << 20: true} {
		var screen bytes.Buffer
		meter := &progress{Reader: bytes.NewReader(make([]byte, size)), terminal: &screen, label: "disk.img", total: int64(size)}
		if count, err := io.Copy(io.Discard, meter); err != nil || count != int64(size) {
			t.Fatalf("read %d bytes: %v", count, err)
		}
		if strings.Contains(screen.String(), "disk.img") != drawn {
			t.Errorf("%d bytes drew %q", size, screen.String())
		}
	}
}

func TestInterruptEndsAQuietInputWithoutSendingItsUnfinishedLine(t *testing.T) {
	quiet, typist := io.Pipe()
	defer func() { _ = typist.Close() }()
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	go func() { _, _ = io.WriteString(typist, "\ufeffwhole\r\nhal") }()
	var sent []any
	err := sendLines(interruptible(ctx, quiet), "standard input", func(body any) error {
		sent = append(sent, body)
		interrupt()
		return nil
	})
	if !errors.Is(err, context.Canceled) || len(sent) != 1 || sent[0] != "whole" {
		t.Errorf("sent %q, and got %v", sent, err)
	}
}
