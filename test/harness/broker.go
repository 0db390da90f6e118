package harness

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

var (
	readyLine   = regexp.MustCompile(`msg=ready .*amqp=(\S+) .*http=(\S+).*\n`)
	troubleLine = regexp.MustCompile(`level=ERROR|panic|fatal error|DATA RACE`)
)

// Broker is a broker's process and data, across restarts. At the end of a test
// it must still be running, and have logged no error that was not expected.
type Broker struct {
	// Data is the data directory.
	Data string
	// Address and HTTPAddress are HOST:PORT, and change with each start.
	Address, HTTPAddress string

	t        testing.TB
	config   string
	log      *transcript
	expected []string
	process  *exec.Cmd // nil while it is stopped
	exited   chan struct{}
	// held frees the ports of earlier runs.
	held []func()
}

// Start runs a broker on free ports and a new directory, with config as the
// text of its configuration file.
func Start(t testing.TB, config string) *Broker {
	t.Helper()
	broker := New(t, filepath.Join(t.TempDir(), "data"), config)
	broker.Start()
	return broker
}

// New prepares a broker on a given data directory, and does not start it.
func New(t testing.TB, data, config string) *Broker {
	t.Helper()
	log, err := newTranscript()
	Check(t, err)
	t.Cleanup(log.close)
	b := &Broker{Data: data, t: t, log: log, config: filepath.Join(t.TempDir(), "towline.toml")}
	Check(t, os.WriteFile(b.config, []byte(config), 0o600))
	t.Cleanup(b.finish)
	return b
}

// Command returns the command that Start runs. Flags added to it override the ones it has.
func (b *Broker) Command(flags ...string) *exec.Cmd {
	b.t.Helper()
	standard := []string{"serve", "--config", b.config, "--data", b.Data, "--amqp", "127.0.0.1:0", "--http", "127.0.0.1:0"}
	return Command(b.t, append(standard, flags...)...)
}

// Start starts a broker that is not running, and waits until it is ready.
func (b *Broker) Start() {
	b.t.Helper()
	b.Launch(b.Command())
}

// Launch is Start with a command of the test's own.
func (b *Broker) Launch(command *exec.Cmd) {
	b.t.Helper()
	b.launch(command, readyLine)
}

// launch waits for a line of the log that starts with the two addresses, and returns its groups.
func (b *Broker) launch(command *exec.Cmd, line *regexp.Regexp) []string {
	b.t.Helper()
	earlier, exited := len(b.Log()), make(chan struct{})
	command.Stdout, command.Stderr = b.log.input, b.log.input
	dieWithParent(command)
	Check(b.t, command.Start())
	b.process, b.exited = command, exited
	go func() {
		_ = command.Wait()
		close(exited)
	}()
	for deadline := time.After(Patience); ; {
		if found := line.FindStringSubmatch(b.Log()[earlier:]); found != nil {
			b.Address, b.HTTPAddress = found[1], found[2]
			return found
		}
		select {
		case <-exited:
			if !line.MatchString(b.Log()[earlier:]) {
				b.t.Fatal("the broker did not start")
			}
		case <-deadline:
			b.t.Fatal("the broker is not ready")
		case <-time.After(2 * time.Millisecond):
		}
	}
}

// For returns a client's view of a running broker, whose connections and failures belong to another test.
func (b *Broker) For(t testing.TB) *Broker {
	return &Broker{Data: b.Data, Address: b.Address, HTTPAddress: b.HTTPAddress, t: t, log: b.log}
}

// Running reports whether the broker has been started, and not stopped since.
func (b *Broker) Running() bool { return b.process != nil }

// Signal sends the process a signal.
func (b *Broker) Signal(signal os.Signal) {
	b.t.Helper()
	Check(b.t, b.process.Process.Signal(signal))
}

// AwaitLog waits until the log has a text that many times.
func (b *Broker) AwaitLog(text string, times int) {
	b.t.Helper()
	Eventually(b.t, func() error {
		if strings.Count(b.Log(), text) < times {
			return fmt.Errorf("the log has %q fewer than %d times", text, times)
		}
		return nil
	})
}

// Kill ends the process as kill -9 does.
func (b *Broker) Kill() {
	select {
	case <-b.exited:
		b.t.Errorf("the broker ended by itself: %v", b.process.ProcessState)
	default:
		_ = b.process.Process.Kill()
		<-b.exited
	}
	b.ended()
}

// ended returns the exit status. It keeps the broker's ports from other tests, whose brokers this test's
// clients and routes would otherwise reach.
func (b *Broker) ended() int {
	status := b.process.ProcessState.ExitCode()
	b.process, b.held = nil, append(b.held, holdPort(b.Address), holdPort(b.HTTPAddress))
	return status
}

// Restart kills the broker and starts it again.
func (b *Broker) Restart() {
	b.t.Helper()
	b.Kill()
	b.Start()
}

// StartInPlace starts a broker that has run, at its last address for clients.
func (b *Broker) StartInPlace() {
	b.t.Helper()
	b.Launch(b.Command("--amqp", b.Address))
}

// RestartWith is Restart with another configuration.
func (b *Broker) RestartWith(config string) {
	b.t.Helper()
	Check(b.t, os.WriteFile(b.config, []byte(config), 0o600))
	b.Restart()
}

// Reload replaces the configuration of a running broker, and waits until it has loaded that.
func (b *Broker) Reload(config string) {
	b.t.Helper()
	Check(b.t, os.WriteFile(b.config, []byte(config), 0o600))
	b.reload()
}

func (b *Broker) reload() {
	b.t.Helper()
	if runtime.GOOS == "windows" {
		b.t.Skip("Windows has no SIGHUP")
	}
	const line = "msg=reloaded"
	earlier := strings.Count(b.Log(), line)
	b.Signal(syscall.SIGHUP)
	b.AwaitLog(line, earlier+1)
}

// Stop sends SIGTERM, and requires a clean exit.
func (b *Broker) Stop() {
	b.t.Helper()
	if runtime.GOOS == "windows" {
		b.t.Skip("Windows has no SIGTERM")
	}
	Check(b.t, b.process.Process.Signal(syscall.SIGTERM))
	select {
	case <-b.exited:
	case <-time.After(Patience):
		b.t.Fatal("the broker ignores SIGTERM")
	}
	Equal(b.t, "the exit status after SIGTERM", b.ended(), 0)
}

// AwaitExit waits until the broker ends by itself, and returns its exit status.
func (b *Broker) AwaitExit() int {
	b.t.Helper()
	select {
	case <-b.exited:
	case <-time.After(Patience):
		b.t.Fatal("the broker keeps running")
	}
	return b.ended()
}

// Log returns all that the broker has printed, in all its runs.
func (b *Broker) Log() string { return b.log.String() }

// ExpectErrors permits the error lines that contain this text.
func (b *Broker) ExpectErrors(text string) { b.expected = append(b.expected, text) }

func (b *Broker) finish() {
	if b.process != nil {
		b.Kill()
	}
	for _, free := range b.held {
		free()
	}
	for line := range strings.Lines(b.Log()) {
		if troubleLine.MatchString(line) && !slices.ContainsFunc(b.expected, func(text string) bool { return strings.Contains(line, text) }) {
			b.t.Errorf("the broker logged: %s", line)
		}
	}
	if b.t.Failed() {
		b.t.Logf("the broker's log:\n%s", b.Log())
	}
}
