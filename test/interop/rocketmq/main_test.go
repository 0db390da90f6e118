//go:build interop

// Package rocketmq tests the real binary with RocketMQ's own clients. It needs Maven:
//
//	go test -tags interop ./test/interop/rocketmq
//
// Each scenario is written once, and runs with every client on a broker of its own.
package rocketmq

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	. "github.com/towline-mq/towline/test/harness"
)

// sideBySide is how many scenarios run at once. They spend their time waiting for the clients' timers.
const sideBySide = "12"

// home takes the clients' logs and offsets.
var home string

func TestMain(m *testing.M) {
	if output, err := exec.Command("../install", "rocketmq").CombinedOutput(); err != nil {
		fmt.Fprintf(os.Stderr, "installing the clients: %v\n%s", err, output)
		os.Exit(1)
	}
	if err := makeHome(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	// The first flag beats the harness's default, and gives way to the command line's.
	os.Args = slices.Insert(os.Args, 1, "-test.parallel="+sideBySide)
	status := Main(m)
	for _, each := range clients {
		each.stopShared()
	}
	if status == 0 {
		_ = os.RemoveAll(home)
	} else {
		fmt.Println("the clients' logs are in", home)
	}
	os.Exit(status)
}

// makeHome also writes a hosts file, with which a JVM never asks DNS for this machine's name.
func makeHome() error {
	host, err := os.Hostname()
	if err == nil {
		home, err = os.MkdirTemp("", "towline-rocketmq-")
	}
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(home, "hosts"), []byte("127.0.0.1 localhost "+host+"\n"), 0o600)
}

// client is a release of one of RocketMQ's clients.
type client struct {
	name string
	// version is empty for the Go client.
	version string

	// shared is a Java client's one process, since a JVM is slow to start.
	once   sync.Once
	shared *driver
	err    error
}

var clients = []*client{{name: "Java4.9.8", version: "4.9.8"}, {name: "Java5.1.0", version: "5.1.0"}, {name: "Java5.3.3", version: "5.3.3"}, {name: "Go"}}

func (c *client) isJava() bool { return c.version != "" }

// javaCommand runs a class of the module in a directory, with the class path that a file there has.
func javaCommand(ctx context.Context, t *testing.T, module, classpath, class string, arguments ...string) *exec.Cmd {
	t.Helper()
	libraries, err := os.ReadFile(filepath.Join(module, "target", classpath))
	Check(t, err)
	own, err := os.MkdirTemp(home, classpath+"-")
	Check(t, err)
	options := []string{
		"-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xmx512m", "-Duser.home=" + own, "-Djdk.net.hosts.file=" + filepath.Join(home, "hosts"),
		"-cp", filepath.Join(module, "target", "classes") + string(os.PathListSeparator) + string(libraries), "io.github.towlinemq.rocketmq." + class,
	}
	return exec.CommandContext(ctx, "java", append(options, arguments...)...)
}

// application returns a program for the test's actors. Those of one Go process share a client and its name servers.
func (c *client) application(t *testing.T) application {
	t.Helper()
	if c.isJava() {
		c.once.Do(func() {
			c.shared, c.err = startDriver(javaCommand(context.Background(), t, "java", "classpath-"+c.version, "Driver"))
		})
		Check(t, c.err)
		return application{t, c.shared}
	}
	command := exec.Command("go/target/driver")
	command.Env = append(os.Environ(), "HOME="+t.TempDir())
	own, err := startDriver(command)
	Check(t, err)
	t.Cleanup(own.stop)
	return application{t, own}
}

func (c *client) stopShared() {
	if c.shared != nil {
		c.shared.stop()
	}
}

// withEveryClient runs a scenario once for each.
func withEveryClient(t *testing.T, scenario func(t *testing.T, c *client)) {
	with(t, clients, scenario)
}

func withJava(t *testing.T, scenario func(t *testing.T, c *client)) { with(t, clients[:3], scenario) }

func with(t *testing.T, chosen []*client, scenario func(t *testing.T, c *client)) {
	t.Parallel()
	for _, each := range chosen {
		t.Run(each.name, func(t *testing.T) {
			t.Parallel()
			scenario(t, each)
		})
	}
}

func (c *client) neighbour() *client { return clients[(slices.Index(clients, c)+1)%len(clients)] }
