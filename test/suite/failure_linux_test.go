package suite

import (
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	. "github.com/towline-mq/towline/test/harness"
)

func TestFailedJournalEndsTheBrokerWithOneLine(t *testing.T) {
	t.Parallel()
	s := scene{New(t, t.TempDir(), ""), Small, "work", "work", "work"}
	command := s.Command()
	s.Launch(command)
	producer := s.producer()
	producer.Send(s.Message("confirmed"))
	before := len(s.Log())

	// From here on, each write to a file fails, as on a dead disk.
	Check(t, unix.Prlimit(command.Process.Pid, unix.RLIMIT_FSIZE, &unix.Rlimit{}, nil))
	if producer.TrySend(s.Message("unconfirmed")) == nil {
		t.Fatal("a send was confirmed without being written")
	}
	Equal(t, "the exit status", s.AwaitExit(), 1)
	// Background work may have logged its own failures by then.
	var plain []string
	for line := range strings.Lines(s.Log()[before:]) {
		if !strings.HasPrefix(line, "time=") {
			plain = append(plain, line)
		}
	}
	Equal(t, "the lines that are not the log's", len(plain), 1)
	Mentions(t, plain[0], s.Data, ".journal", "file too large")

	s.Start()
	consumer := s.consumer()
	consumer.Consume("confirmed")
	consumer.ExpectNothing()
}
