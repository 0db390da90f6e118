package harness

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

// EarlierRelease returns the path of the released binary, which reads only format 1, or skips the test.
func EarlierRelease(t testing.TB) string {
	t.Helper()
	path := os.Getenv("TOWLINE_EARLIER_BINARY")
	if path == "" {
		t.Skip("TOWLINE_EARLIER_BINARY is not set")
	}
	return path
}

// Format returns the format of the data directory.
func (b *Broker) Format() (format int) {
	b.t.Helper()
	text, err := os.ReadFile(filepath.Join(b.Data, "format"))
	Check(b.t, err)
	_, err = fmt.Sscanf(string(text), "towline store format %d\n", &format)
	Check(b.t, err)
	return format
}
