// Package harness runs the real towline binary for tests, and talks to it as a
// user would: through go-amqp, the operator's HTTP routes and the file system.
//
// Its functions fail the test instead of returning errors, unless their name
// starts with Try. So only those may be called from another goroutine.
package harness

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"
)

const mainPackage = "github.com/towline-mq/towline/cmd/towline"

// build is shared by all the tests of a process.
var build struct {
	once            sync.Once
	directory, path string
}

// Main is the body of a suite's TestMain.
func Main(m *testing.M) int {
	// The tests mostly wait, so more of them than there are cores can run at
	// once. A -parallel flag is parsed later, and wins.
	_ = flag.Set("test.parallel", fmt.Sprint(3*runtime.GOMAXPROCS(0)))
	defer func() { _ = os.RemoveAll(build.directory) }()
	return m.Run()
}

// Binary returns the program under test: $TOWLINE_BINARY, or else one built
// from this tree, with the race detector if the tests have it.
func Binary() string {
	build.once.Do(func() {
		var err error
		if build.path = os.Getenv("TOWLINE_BINARY"); build.path != "" {
			_, err = os.Stat(build.path)
		} else if err = watchSources(); err == nil {
			err = compile()
		}
		if err != nil { // said once, not by each of hundreds of tests
			fmt.Fprintln(os.Stderr, err)
			_ = os.RemoveAll(build.directory)
			os.Exit(1)
		}
	})
	return build.path
}

// Race reports whether the tests, and so the broker, run under the race detector.
func Race() bool {
	info, found := debug.ReadBuildInfo()
	return found && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

func compile() (err error) {
	if build.directory, err = os.MkdirTemp("", "towline-binary-"); err != nil {
		return err
	}
	if build.path = filepath.Join(build.directory, "towline"); runtime.GOOS == "windows" {
		build.path += ".exe"
	}
	output, err := exec.Command("go", "build", fmt.Sprintf("-race=%t", Race()), "-o", build.path, mainPackage).CombinedOutput()
	if err != nil {
		return fmt.Errorf("building the broker: %w\n%s", err, output)
	}
	return nil
}

// watchSources opens the broker's source directories. The go command notes
// what a test opens, and would otherwise reuse a result after the broker changed.
func watchSources() error {
	output, err := exec.Command("go", "list", "-e", "-deps", "-f", "{{if and .Module .Module.Main}}{{.Dir}}{{end}}", mainPackage).Output()
	if err != nil {
		return fmt.Errorf("listing the broker's packages: %w", err)
	}
	for directory := range strings.Lines(string(output)) {
		if _, err := os.ReadDir(strings.TrimSpace(directory)); err != nil {
			return err
		}
	}
	return nil
}

// Command prepares a run of the binary in an empty directory, with none of the
// developer's own TOWLINE_ variables.
func Command(t testing.TB, arguments ...string) *exec.Cmd {
	t.Helper()
	command := exec.Command(Binary(), arguments...)
	command.Dir = t.TempDir()
	command.Env = slices.DeleteFunc(os.Environ(), func(each string) bool { return strings.HasPrefix(each, "TOWLINE_") })
	// By default the race detector holds up every exit for a second.
	command.Env = append(command.Env, "GORACE=atexit_sleep_ms=0")
	return command
}
