//go:build interop

// Package interop tests the real binary with clients that others wrote. It needs
// Maven, Python 3 and npm:
//
//	go test -tags interop ./test/interop
package interop

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	. "github.com/towline-mq/towline/test/harness"
)

func TestMain(m *testing.M) {
	if output, err := exec.Command("./install", "java", "python", "node").CombinedOutput(); err != nil {
		fmt.Fprintf(os.Stderr, "installing the clients: %v\n%s", err, output)
		os.Exit(1)
	}
	os.Exit(Main(m))
}

// program is the start of a command line.
type program []string

func java(t *testing.T) program { return javaMain(t, "Peer", "qpid") }

// javaMain runs a class with one of the clients that Clients.java names.
func javaMain(t *testing.T, class, client string) program {
	libraries, err := os.ReadFile("java/target/classpath")
	Check(t, err)
	path := filepath.Join("java", "target", "classes") + string(os.PathListSeparator) + string(libraries)
	return program{"java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Dclient=" + client, "-cp", path, "io.github.towlinemq.interop." + class}
}

func python(script string) program {
	return program{"python/.venv/bin/python", "-X", "utf8", filepath.Join("python", script)}
}

func node(script string) program { return program{"node", filepath.Join("node", script)} }

// progress puts a deadline off at each write.
type progress struct{ deadline *time.Timer }

func (p progress) Write(data []byte) (int, error) {
	p.deadline.Reset(Patience)
	return len(data), nil
}

// run gives a program lines of input, and returns its lines of output. It kills one that falls silent,
// since the time for all of its steps depends on what else the machine runs.
func (p program) run(t *testing.T, input []string, arguments ...string) []string {
	t.Helper()
	ctx, kill := context.WithCancel(t.Context())
	deadline := time.AfterFunc(Patience, kill)
	defer deadline.Stop()
	var output, problems bytes.Buffer
	command := exec.CommandContext(ctx, p[0], append(p[1:len(p):len(p)], arguments...)...)
	command.Stdin, command.Stderr = strings.NewReader(strings.Join(input, "\n")), &problems
	command.Stdout = io.MultiWriter(&output, progress{deadline})
	if err := command.Run(); err != nil {
		t.Fatalf("%s %q: %v\n%.1000s\n%s", p[0], arguments, err, &output, &problems)
	}
	if problems.Len() > 0 {
		t.Errorf("%s %q complained:\n%s", p[0], arguments, &problems)
	}
	return strings.Split(strings.TrimSuffix(output.String(), "\n"), "\n")
}

// play runs a scene with small and large bodies, each on a broker of its own.
func (p program) play(t *testing.T, scene, config string, judge func(t *testing.T, broker *Broker, seen []string)) {
	t.Parallel()
	for _, size := range []Size{Small, Large} {
		t.Run(fmt.Sprint(size), func(t *testing.T) {
			t.Parallel()
			broker := Start(t, config)
			judge(t, broker, p.run(t, nil, scene, broker.Address, fmt.Sprint(size)))
		})
	}
}
