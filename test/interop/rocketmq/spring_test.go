//go:build interop

package rocketmq

import (
	"bufio"
	"slices"
	"strings"
	"testing"

	. "github.com/towline-mq/towline/test/harness"
)

// It runs by itself, since a JVM that starts among the other tests misses its client's first timeouts.
func TestASpringBootApplicationNeedsOnlyTheNameServer(t *testing.T) {
	broker := Start(t, "")
	command := javaCommand(Context(t), t, "spring", "classpath", "spring.Shop", "--rocketmq.name-server="+broker.Address, "--rocketmq.producer.group=shop")
	output, err := command.StdoutPipe()
	Check(t, err)
	command.Stderr = command.Stdout
	Check(t, command.Start())
	defer func() {
		_ = command.Process.Kill()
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
