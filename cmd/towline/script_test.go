package main

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
)

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"towline": main}) }

// TestScripts runs testdata/*.txtar, in which every towline is a real process.
func TestScripts(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the scripts need signals and a POSIX shell")
	}
	testscript.Run(t, testscript.Params{
		Dir: "testdata", RequireExplicitExec: true, Deadline: time.Now().Add(2 * time.Minute),
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"serve": serve, "halt": halt, "noise": noise, "status": status, "await": await,
		},
		Setup: func(env *testscript.Env) error {
			env.Values[brokerKey{}] = new(broker)
			env.Setenv("TOWLINE_AMQP", "127.0.0.1:0")
			env.Setenv("TOWLINE_HTTP", "127.0.0.1:0")
			env.Setenv("TOWLINE_URL", "unset://") // so that no script can reach a broker on the default port
			return nil
		},
	})
}

type brokerKey struct{}

type broker struct {
	process *exec.Cmd
	log     io.Reader
}

// serve [FLAG...] starts a broker, waits until it is ready and points TOWLINE_URL at it.
// Its standard output is the log's ready line.
func serve(script *testscript.TestScript, _ bool, arguments []string) {
	running, _ := script.Value(brokerKey{}).(*broker)
	process := exec.CommandContext(context.Background(), "towline", append([]string{"serve"}, arguments...)...)
	process.Dir = script.MkAbs(".")
	for _, name := range []string{"TOWLINE_CONFIG", "TOWLINE_DATA", "TOWLINE_AMQP", "TOWLINE_HTTP", "TOWLINE_NAME"} {
		process.Env = append(process.Env, name+"="+script.Getenv(name))
	}
	pipe, err := process.StderrPipe()
	script.Check(err)
	script.Check(process.Start())
	script.Defer(func() {
		_ = process.Process.Kill()
		_ = process.Wait()
	})
	log, ready := bufio.NewReader(pipe), regexp.MustCompile(`msg=ready amqp=(\S+) http=(\S+)`)
	*running = broker{process: process, log: log}
	for {
		line, err := log.ReadString('\n')
		script.Logf("%s", line)
		script.Check(err)
		if addresses := ready.FindStringSubmatch(line); addresses != nil {
			script.Setenv("TOWLINE_URL", addresses[1])
			_, err = io.WriteString(script.Stdout(), line)
			script.Check(err)
			return
		}
	}
}

// halt TERM|INT|KILL signals the broker, which must exit with status 0 unless it is killed.
func halt(script *testscript.TestScript, _ bool, arguments []string) {
	running, _ := script.Value(brokerKey{}).(*broker)
	signal := map[string]os.Signal{"TERM": syscall.SIGTERM, "INT": os.Interrupt, "KILL": os.Kill}[arguments[0]]
	script.Check(running.process.Process.Signal(signal))
	rest, _ := io.ReadAll(running.log)
	script.Logf("%s", rest)
	if err := running.process.Wait(); signal != os.Kill {
		script.Check(err)
	}
}

// status N COMMAND... is exec for a command that must exit with status N.
func status(script *testscript.TestScript, _ bool, arguments []string) {
	err := script.Exec(arguments[1], arguments[2:]...)
	if got := fmt.Sprint(err); got != "exit status "+arguments[0] {
		script.Fatalf("got %s, want exit status %s", got, arguments[0])
	}
}

// noise FILE SIZE writes a file of arbitrary bytes.
func noise(script *testscript.TestScript, _ bool, arguments []string) {
	size, err := strconv.ParseInt(arguments[1], 10, 64)
	script.Check(err)
	file, err := os.Create(script.MkAbs(arguments[0]))
	script.Check(err)
	_, err = io.CopyN(file, rand.NewChaCha8([32]byte{}), size)
	script.Check(cmp.Or(err, file.Close()))
}

// await FILE TEXT waits until a file holds the text.
func await(script *testscript.TestScript, _ bool, arguments []string) {
	for deadline := time.Now().Add(30 * time.Second); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		if text, _ := os.ReadFile(script.MkAbs(arguments[0])); strings.Contains(string(text), arguments[1]) {
			return
		}
	}
	script.Fatalf("%s never held %q", arguments[0], arguments[1])
}
