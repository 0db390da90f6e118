//go:build interop

package rocketmq

import (
	"bufio"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/towline-mq/towline/test/harness"
)

func TestASpringBootApplicationNeedsOnlyTheNameServer(t *testing.T) {
	t.Parallel()
	broker := Start(t, "")
	command := javaCommand(t, "spring", "classpath", "spring.Shop", "--rocketmq.name-server="+broker.Address, "--rocketmq.producer.group=shop")
	output, err := command.StdoutPipe()
	Check(t, err)
	command.Stderr = command.Stdout
	Check(t, command.Start())
	kill := func() { _ = command.Process.Kill() }
	// Spring alone takes a good part of the usual patience to start, beside the other tests.
	defer time.AfterFunc(2*Patience, kill).Stop()
	defer func() {
		kill()
		_ = command.Wait()
	}()

	want := []string{"check checked", "orderly step0", "orderly step1", "orderly step2", "reply tea costs 3", "sql gray", "tag checked", "tag gray"}
	var got []string
	for lines := bufio.NewScanner(output); len(got) < len(want) && lines.Scan(); {
		t.Log(lines.Text())
		if seen, isReport := strings.CutPrefix(lines.Text(), "got "); isReport {
			got = append(got, seen)
		}
	}
	steps := slices.DeleteFunc(slices.Clone(got), func(line string) bool { return !strings.HasPrefix(line, "orderly") })
	Equal(t, "what the listeners got", slices.Sorted(slices.Values(got)), want)
	Equal(t, "the order of the steps", steps, want[1:4])
}
