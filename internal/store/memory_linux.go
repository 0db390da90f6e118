package store

import (
	"os"

	"golang.org/x/sys/unix"
)

// discardMemory returns the pages of a buffer that nobody uses any more. The
// collector would too, but an idle broker gives it no reason to run.
func discardMemory(memory []byte) {
	// The kernel rounds a length up, and refuses a start that is not aligned.
	if whole := len(memory) &^ (os.Getpagesize() - 1); whole > 0 {
		_ = unix.Madvise(memory[:whole], unix.MADV_DONTNEED)
	}
}
