//go:build unix && interop

package cluster

import (
	"bufio"
	"bytes"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	. "github.com/towline-mq/towline/test/harness"
)

// jmsClients runs the Java program Failover until its input ends. It prints a line for each event:
// an outcome and the labels of a send, or "saw", a label and whether it was redelivered.
func jmsClients(t *testing.T, url string, h *history) (stop func()) {
	const java = "../interop/java/target/"
	if output, err := exec.Command("../interop/install", "java").CombinedOutput(); err != nil {
		t.Fatalf("installing the clients: %v\n%s", err, output)
	}
	command := exec.Command("java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-cp", java+"classes:"+string(must(os.ReadFile(java+"classpath"))(t)),
		"io.github.towlinemq.interop.Failover", url)
	var problems bytes.Buffer
	input, output := must(command.StdinPipe())(t), must(command.StdoutPipe())(t)
	command.Stderr = &problems
	Check(t, command.Start())
	var reading sync.WaitGroup
	reading.Go(func() {
		for lines := bufio.NewScanner(output); lines.Scan(); {
			if fields := strings.Fields(lines.Text()); fields[0] == "saw" {
				h.saw(sighting{label: fields[1], redelivered: fields[2] == "true"})
			} else {
				h.sent(outcome(fields[0]), fields[1:]...)
			}
		}
	})
	t.Cleanup(func() { _ = command.Process.Kill() })
	return sync.OnceFunc(func() {
		_ = input.Close()
		reading.Wait()
		if err := command.Wait(); err != nil {
			t.Errorf("%v: %s", err, &problems)
		}
	})
}

// Each of these leaves a member at the address that the client last heard for it.
func faultsForJMS() []string {
	return []string{"kill the leader", "stop the leader", "transfer", "isolate the leader", "cut one way"}
}

func TestQpidJMSHistoryUnderFaults(t *testing.T) {
	// The URL has one member, so it is by the advertised list that the client outlives that one.
	endure(t, func(t *testing.T, c *Cluster, h *history) (stop func()) {
		return jmsClients(t, "failover:(amqp://"+c.Leader().Address+")?failover.useReconnectBackOff=false&failover.reconnectDelay=50", h)
	}, 3, faultsForJMS())
}

func TestActiveMQJMSHistoryUnderFaults(t *testing.T) {
	endure(t, func(t *testing.T, c *Cluster, h *history) (stop func()) {
		return jmsClients(t, "failover:("+openWireURLs(c)+")?maxReconnectDelay=200&updateURIsURL=file:"+listMembers(t, c), h)
	}, 3, faultsForJMS())
}

func openWireURLs(c *Cluster) string { return "tcp://" + strings.Join(c.Addresses(), ",tcp://") }

// listMembers keeps the members' URLs in a file that ActiveMQ's client reads at each reconnect. Here a member
// has a new port at each start, and the broker sends this client no list.
func listMembers(t *testing.T, c *Cluster) (path string) {
	path = filepath.Join(t.TempDir(), "members")
	write := func() {
		if err := errors.Join(os.WriteFile(path+".new", []byte(openWireURLs(c)), 0o600), os.Rename(path+".new", path)); err != nil {
			t.Error(err)
		}
	}
	write()
	var writing sync.WaitGroup
	writing.Go(func() {
		for ticks := time.Tick(50 * time.Millisecond); t.Context().Err() == nil; <-ticks {
			write()
		}
	})
	t.Cleanup(writing.Wait)
	return path
}
