//go:build !linux

package harness

import (
	"os/exec"
	"testing"
)

func dieWithParent(*exec.Cmd) {}

func holdPort(string) (free func()) { return func() {} }

// Suspend skips the test.
func (b *Broker) Suspend() (resume func()) {
	b.t.Skip("the tests suspend a broker on Linux only")
	return nil
}

// Volume skips the test.
func Volume(t testing.TB, _ int) string {
	t.Skip("the tests mount small volumes on Linux only")
	return ""
}

// MakeReadOnly skips the test.
func MakeReadOnly(t testing.TB, _ string) { t.Skip("the tests mount volumes on Linux only") }

// OpenFiles is known on Linux only.
func (b *Broker) OpenFiles() (names []string, known bool) { return nil, false }

// PeakMemory is known on Linux only.
func (b *Broker) PeakMemory() (bytes int, known bool) { return 0, false }
