package suite

import (
	"bytes"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"time"

	. "github.com/towline-mq/towline/test/harness"
)

func TestHealthAndReadiness(t *testing.T) {
	s := start(t, "")
	for path, want := range map[string]int{"/healthz": http.StatusOK, "/readyz": http.StatusOK, "/api/v1/queues/none": http.StatusNotFound} {
		status, _ := s.HTTP(http.MethodGet, path)
		Equal(t, "the status of "+path, status, want)
	}
}

// takenPort returns a loopback address that the test is listening on.
func takenPort(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Check(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return listener.Addr().String()
}

func TestFlagBeatsVariableBeatsFile(t *testing.T) {
	t.Parallel()
	for _, given := range [][]string{{"file"}, {"file", "variable"}, {"file", "flag"}, {"file", "variable", "flag"}} {
		t.Run(strings.Join(given, "-"), func(t *testing.T) {
			t.Parallel()
			winner, command := given[len(given)-1], Command(t, "serve")
			for _, source := range given {
				// With a loser's address the broker could not start.
				address := "127.0.0.1:0"
				if source != winner {
					address = takenPort(t)
				}
				switch source {
				case "file":
					file := filepath.Join(t.TempDir(), "towline.toml")
					Check(t, os.WriteFile(file, fmt.Appendf(nil, "name = 'file'\ndata = 'file'\n[listen]\namqp = %q\nhttp = %[1]q\n", address), 0o600))
					command.Env = append(command.Env, "TOWLINE_CONFIG="+file)
				case "variable":
					command.Env = append(command.Env, "TOWLINE_NAME=variable", "TOWLINE_DATA=variable", "TOWLINE_AMQP="+address, "TOWLINE_HTTP="+address)
				case "flag":
					command.Args = append(command.Args, "--name=flag", "--data=flag", "--amqp="+address, "--http="+address)
				}
			}
			broker := New(t, "", "")
			broker.Launch(command)
			Equal(t, "the broker's name", broker.Status().Name, winner)
			made, err := filepath.Glob(filepath.Join(command.Dir, "*"))
			Check(t, err)
			Equal(t, "the data directories", made, []string{filepath.Join(command.Dir, winner)})
		})
	}
}

// failsToStart requires one line with these words, status 1, and no change under directory.
func failsToStart(t *testing.T, command *exec.Cmd, directory string, words ...string) {
	t.Helper()
	before := Snapshot(t, directory)
	var output bytes.Buffer
	command.Stdout, command.Stderr = &output, &output
	Check(t, command.Start())
	defer time.AfterFunc(Patience, func() { _ = command.Process.Kill() }).Stop()
	if _ = command.Wait(); command.ProcessState.ExitCode() != 1 || strings.Count(output.String(), "\n") != 1 {
		t.Fatalf("got %v and this output, want status 1 and one line:\n%s", command.ProcessState, &output)
	}
	Mentions(t, output.String(), words...)
	Equal(t, "the directory after a failed start", Snapshot(t, directory), before)
}

// stopped returns a killed broker that has m1 to m20, each in a write of its own.
func stopped(t *testing.T) scene {
	s := start(t, limits("disk = '16MiB'"))
	producer := s.producer()
	for _, label := range Labels("m", 20) {
		producer.Send(s.Message(label))
	}
	s.Kill()
	return s
}

func TestStartFailsOnAPortInUse(t *testing.T) {
	s := stopped(t)
	for _, flag := range []string{"--amqp", "--http"} {
		address, empty := takenPort(t), t.TempDir()
		failsToStart(t, s.Command(flag, address), s.Data, address)
		failsToStart(t, s.Command(flag, address, "--data", filepath.Join(empty, "new")), empty, address)
	}
}

func TestStartFailsOnALockedDirectory(t *testing.T) {
	s := stopped(t)
	s.Start()
	// The first broker's own work would show as a change.
	resume := s.Suspend()
	failsToStart(t, s.Command(), s.Data, s.Data, "another")
	resume()
	s.consumer().Consume(Labels("m", 20)...)
}

func TestStartFailsOnAnUnwritableDirectory(t *testing.T) {
	t.Parallel()
	t.Run("under a file", func(t *testing.T) {
		parent := t.TempDir()
		Check(t, os.WriteFile(filepath.Join(parent, "file"), []byte("mine"), 0o600))
		data := filepath.Join(parent, "file", "data")
		failsToStart(t, New(t, data, "").Command(), parent, data)
	})
	t.Run("without permission", func(t *testing.T) {
		if os.Geteuid() == 0 || runtime.GOOS == "windows" {
			t.Skip("a directory's mode does not bind this user")
		}
		s := stopped(t)
		Check(t, os.Chmod(s.Data, 0o500))
		defer func() { Check(t, os.Chmod(s.Data, 0o700)) }()
		failsToStart(t, s.Command(), s.Data, s.Data, "permission denied")
	})
	t.Run("on a read-only volume", func(t *testing.T) {
		volume := Volume(t, 16<<20)
		broker := New(t, filepath.Join(volume, "data"), "")
		broker.Start()
		broker.Kill()
		MakeReadOnly(t, volume)
		failsToStart(t, broker.Command(), volume, broker.Data, "read-only")
	})
}

func TestStartFailsOnAStrangeDirectory(t *testing.T) {
	t.Parallel()
	data := t.TempDir()
	Check(t, os.WriteFile(filepath.Join(data, "thesis.txt"), []byte("mine"), 0o600))
	failsToStart(t, New(t, data, "").Command(), data, data, "thesis.txt")
}

func TestStartFailsOnANewerFormat(t *testing.T) {
	s := stopped(t)
	path := filepath.Join(s.Data, "format")
	text, err := os.ReadFile(path)
	Check(t, err)
	Check(t, os.WriteFile(path, regexp.MustCompile(`format \d+`).ReplaceAll(text, []byte("format 999")), 0o600))
	failsToStart(t, s.Command(), s.Data, s.Data, "999", "newer")
}

func TestStartFailsOnADamagedJournal(t *testing.T) {
	s := stopped(t)
	body := s.Message("m3").GetData()
	for _, path := range s.Files("*.journal") {
		content, err := os.ReadFile(path)
		Check(t, err)
		if offset := bytes.Index(content, body); offset >= 0 {
			Corrupt(t, path, offset)
			failsToStart(t, s.Command(), s.Data, path, "damaged", "offset")

			Corrupt(t, path, offset) // which mends it
			s.Start()
			s.consumer().Consume(Labels("m", 20)...)
			return
		}
	}
	t.Fatal("no journal file has the message")
}

func TestStartFailsOnAMisspeltKey(t *testing.T) {
	t.Parallel()
	parent := t.TempDir()
	broker := New(t, filepath.Join(parent, "data"), policy("ordering_grup = 'all'"))
	failsToStart(t, broker.Command(), parent, "towline.toml:3", "ordering_grup", "ordering_group")
}
