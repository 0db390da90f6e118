// Package recovery tests backup, restore, verify and salvage on the real binary.
package recovery

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/towline-mq/towline/test/harness"
)

// smallDisk makes the store's files small, so that little traffic needs compaction.
const smallDisk = "[limits]\ndisk = \"96MiB\"\n"

func TestMain(m *testing.M) { os.Exit(Main(m)) }

// run requires an exit status, and returns the standard output and error.
func run(t *testing.T, status int, input []byte, arguments ...string) (output, complaint string) {
	t.Helper()
	var stdout, stderr strings.Builder
	command := Command(t, arguments...)
	command.Stdin, command.Stdout, command.Stderr = bytes.NewReader(input), &stdout, &stderr
	if err := command.Run(); command.ProcessState.ExitCode() != status {
		t.Fatalf("towline %q: got %v, want the status %d\n%.2000s%s", arguments, err, status, stdout.String(), stderr.String())
	}
	return stdout.String(), stderr.String()
}

func succeeds(t *testing.T, arguments ...string) string {
	t.Helper()
	output, _ := run(t, 0, nil, arguments...)
	return output
}

func fails(t *testing.T, arguments ...string) string {
	t.Helper()
	_, complaint := run(t, 1, nil, arguments...)
	return complaint
}

func backupOf(broker *Broker, file string) []string {
	return []string{"backup", file, "--url", "http://" + broker.HTTPAddress}
}

func newPath(t *testing.T) string { return filepath.Join(t.TempDir(), "new") }

func startOn(t *testing.T, data string) *Broker {
	t.Helper()
	broker := New(t, data, smallDisk)
	broker.Start()
	return broker
}

func isMissing(t *testing.T, path string) {
	t.Helper()
	if _, err := os.Lstat(path); !os.IsNotExist(err) {
		t.Fatalf("%s exists", path)
	}
}

// holds requires that a queue has just these messages, byte for byte.
func holds(t *testing.T, broker *Broker, queue string, labels ...string) {
	t.Helper()
	Equal(t, "the depth of "+queue, broker.Queue(queue).Depth, len(labels))
	broker.Connect().Receiver(queue).Consume(labels...)
}

// place returns the file that has the body of a message, and where.
func place(t *testing.T, broker *Broker, label string) (path string, offset int) {
	t.Helper()
	for _, path := range broker.Files("0*") {
		content, err := os.ReadFile(path)
		Check(t, err)
		if offset := bytes.Index(content, Body(label, 64)); offset >= 0 {
			return path, offset
		}
	}
	t.Fatalf("no file has %s", label)
	return "", 0
}

type report struct {
	Messages int
	Damage   []struct {
		File           string
		Offset, Length int
		Unreadable     bool `json:"unreadable_records"`
	}
	Lost []struct{ Queue, ID, File string } `json:"lost_messages"`
}

func parse(t *testing.T, output string) (parsed report) {
	t.Helper()
	Check(t, json.Unmarshal([]byte(output), &parsed))
	return parsed
}
