package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/towline-mq/towline/internal/amqp"
)

// The brokers' names in flags and tables.
const (
	towline  = "towline"
	artemis  = "artemis"
	activemq = "activemq"
	rabbitmq = "rabbitmq"
	rocketmq = "rocketmq"
	baseline = "baseline" // the build of Towline that --baseline names
)

// productNames returns those that speak AMQP, and brokerNames all.
func productNames() []string { return []string{towline, artemis, activemq, rabbitmq} }

func brokerNames() []string { return append(productNames(), rocketmq) }

// proper spells the brokers' names in a text as their makers do.
func proper(text string) string {
	return strings.NewReplacer(towline, "Towline", artemis, "Artemis", activemq, "ActiveMQ", rabbitmq, "RabbitMQ", rocketmq, "RocketMQ").Replace(text)
}

var errLeftOut = errors.New("--brokers leaves it out")

// broker is one broker with its own data directory.
type broker struct {
	name      string
	harness   *harness
	directory string
	ports     [3]int // AMQP, and two that the product uses as it needs
	command   func() (*exec.Cmd, error)
	process   *process
	helper    *process  // a second program that the product needs, or nil
	profiler  *profiler // nil unless this is Towline under --profile
	config    []string  // Towline's flags that name its configuration file
	cluster   []*broker // all members, whose costs count together, or nil
	member    string    // its name there
	pid       pid
	startup   time.Duration // from the latest start to serving clients
}

// start runs a broker on an empty data directory until the scenario ends.
func (h *harness) start(ctx context.Context, name string) (*broker, error) {
	b, err := h.launch(ctx, name)
	if err == nil {
		h.cleanups = append(h.cleanups, b.discard)
	}
	return b, err
}

// launch is start for a broker that the caller discards.
func (h *harness) launch(ctx context.Context, name string) (*broker, error) {
	b, err := h.plan(ctx, name)
	if err != nil {
		return nil, err
	}
	if err := b.boot(ctx); err != nil {
		b.discard()
		return nil, fmt.Errorf("starting %s: %w", name, err)
	}
	return b, nil
}

// plan gives a broker its directory, ports and command. The caller discards it.
func (h *harness) plan(ctx context.Context, name string) (*broker, error) {
	if !slices.Contains(h.brokers, name) {
		return nil, fmt.Errorf("this needs %s, and %w", name, errLeftOut)
	}
	directory, err := os.MkdirTemp(h.scratch, name+"-")
	if err != nil {
		return nil, err
	}
	b := &broker{name: name, harness: h, directory: directory}
	if err = freePorts(b.ports[:]); err == nil {
		err = b.prepare(ctx)
	}
	if err != nil {
		b.discard()
		return nil, fmt.Errorf("preparing %s: %w", name, err)
	}
	return b, nil
}

func (b *broker) prepare(ctx context.Context) error {
	switch b.name {
	case towline, baseline:
		b.command = b.towlineCommand
		return nil
	case rabbitmq:
		return b.prepareRabbitMQ(ctx)
	case rocketmq:
		return b.prepareRocketMQ(ctx)
	}
	return b.prepareJava(ctx)
}

func (b *broker) towlineCommand() (command *exec.Cmd, err error) {
	arguments := append([]string{"serve", "--data", b.data(), "--amqp", b.endpoint(0), "--http", b.endpoint(1)}, b.config...)
	switch {
	case b.name == baseline:
		command = plainCommand(b.harness.baseline, arguments...)
	case b.harness.profiles == "":
		command = b.harness.towline(arguments...)
	default:
		command, b.profiler, err = newProfiler(arguments)
	}
	return command, err
}

// configure gives Towline a configuration file for its next start.
func (b *broker) configure(config string) error {
	b.config = []string{"--config", filepath.Join(b.directory, "towline.toml")}
	return writeFiles(b.directory, map[string]string{"towline.toml": config})
}

// towline returns a command that the user's TOWLINE_ variables do not reach.
func (h *harness) towline(arguments ...string) *exec.Cmd { return plainCommand(h.binary, arguments...) }

func plainCommand(program string, arguments ...string) *exec.Cmd {
	command := exec.Command(program, arguments...)
	command.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "TOWLINE_") })
	return command
}

// members returns the broker's cluster, or else the broker alone.
func (b *broker) members() []*broker {
	if b.cluster == nil {
		return []*broker{b}
	}
	return b.cluster
}

func (b *broker) data() string { return filepath.Join(b.directory, "data") }

func (b *broker) endpoint(port int) string { return "127.0.0.1:" + strconv.Itoa(b.ports[port]) }

func (b *broker) url() string {
	if b.name == rabbitmq {
		return "amqp://guest:guest@" + b.endpoint(0)
	}
	return "amqp://" + b.endpoint(0)
}

// openWireURL is a peer's second port, since Towline alone has one for all protocols.
func (b *broker) openWireURL() string {
	if b.name == towline || b.name == baseline {
		return "tcp://" + b.endpoint(0)
	}
	return "tcp://" + b.endpoint(1)
}

// address spells a destination in the product's way.
func (b *broker) address(name string, topic, persistent bool) string {
	switch {
	case b.name == rabbitmq && persistent:
		return "/queues/quorum" // a classic queue confirms without a sync
	case b.name == rabbitmq:
		return "/queues/classic"
	case topic && b.name != artemis:
		return "topic://" + name
	}
	return name
}

func (b *broker) boot(ctx context.Context) error {
	began := time.Now()
	if err := b.spawn(); err != nil {
		return err
	}
	return b.awaitService(ctx, began)
}

func (b *broker) spawn() error {
	command, err := b.command()
	if err == nil {
		b.process, err = startProcess(command, b.directory)
	}
	return err
}

func (b *broker) awaitService(ctx context.Context, began time.Time) error {
	for !b.serves(ctx) {
		if !b.process.running() {
			return b.process.explain(errors.New("it never served clients"))
		}
		if err := pause(ctx, pollInterval(began)); err != nil {
			return b.process.explain(err)
		}
	}
	b.startup, b.pid = time.Since(began), pid(b.process.command.Process.Pid)
	if b.name == rabbitmq {
		return b.findRabbitMQ()
	}
	return nil
}

// serves reports whether the broker answers a protocol header, or says itself that it is ready. An open port alone proves nothing.
func (b *broker) serves(ctx context.Context) bool {
	if b.name == rocketmq {
		_, err := os.Stat(b.readyFile())
		return err == nil
	}
	connection, err := new(net.Dialer).DialContext(ctx, "tcp", b.endpoint(0))
	if err != nil {
		return false
	}
	defer func() { _ = connection.Close() }()
	header := []byte(amqp.HeaderSASL)
	err = connection.SetDeadline(time.Now().Add(5 * time.Second))
	if err == nil {
		_, err = connection.Write(header)
	}
	if err == nil {
		_, err = io.ReadFull(connection, header)
	}
	if err == nil && (b.name == towline || b.name == baseline) {
		_, err = b.get(ctx, "/readyz")
	}
	return err == nil
}

// get reads a page of Towline's HTTP port.
func (b *broker) get(ctx context.Context, path string) ([]byte, error) {
	return b.request(ctx, http.MethodGet, path)
}

func (b *broker) request(ctx context.Context, method, path string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, "http://"+b.endpoint(1)+path, http.NoBody)
	if err != nil {
		return nil, err
	}
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s answers %s", path, response.Status)
	}
	return io.ReadAll(response.Body)
}

// crash kills the broker and starts it again on the same data.
func (b *broker) crash(ctx context.Context) error {
	b.process.kill()
	if err := b.boot(ctx); err != nil {
		return fmt.Errorf("restarting %s: %w", b.name, err)
	}
	b.harness.log("%s restarted in %s", b.name, seconds(b.startup.Seconds()))
	return nil
}

// discard ends the broker and removes its data. A second call does nothing.
func (b *broker) discard() {
	for _, p := range []*process{b.process, b.helper} {
		if p != nil {
			p.kill()
		}
	}
	b.harness.remove(b.directory)
}

// blame names the broker in an error, and adds the end of its log.
func (b *broker) blame(err error) error {
	if err == nil {
		return nil
	}
	select {
	case <-b.process.exited:
	case <-time.After(200 * time.Millisecond): // a broker that is crashing is still writing why
	}
	return b.process.explain(fmt.Errorf("%s: %w", b.name, err))
}

func freePorts(ports []int) error {
	var held []net.Listener // until all are chosen, so that they differ
	defer func() {
		for _, listener := range held {
			_ = listener.Close()
		}
	}()
	for index := range ports {
		listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
		if err != nil {
			return err
		}
		held = append(held, listener)
		if address, ok := listener.Addr().(*net.TCPAddr); ok {
			ports[index] = address.Port
		}
	}
	return nil
}
