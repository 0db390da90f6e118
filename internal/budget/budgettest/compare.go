// Package budgettest checks what a budget has counted against the real heap.
package budgettest

import (
	"runtime"
	"testing"

	"github.com/towline-mq/towline/internal/budget"
)

const (
	// leastGrowth makes the heap's noise small beside what is measured.
	leastGrowth = 1 << 20
	// The count may fall short of the heap by a tenth, and exceed it by as much again as the heap grew.
	leastPercent, mostPercent = 90, 200
)

// Compare runs grow, and fails unless the budget's count, over all kinds, grew about as the live heap
// did. The kind must be among those that grew. grow must add at least a megabyte, and the test must keep
// nothing of its own for it. No other test may run meanwhile.
func Compare(t testing.TB, memory *budget.Budget, kind budget.Kind, grow func()) {
	t.Helper()
	heapBefore, countedBefore, kindBefore := Heap(), total(memory), memory.Used(kind)
	grow()
	heap := Heap() - heapBefore
	counted := total(memory) - countedBefore
	runtime.KeepAlive(grow)
	switch {
	case memory.Used(kind) <= kindBefore:
		t.Errorf("nothing was charged as %s, and the heap grew by %d bytes", kind, heap)
	case heap < leastGrowth:
		t.Errorf("the heap grew by only %d bytes for %s, which is too little to compare", heap, kind)
	case 100*counted < leastPercent*heap, 100*counted > mostPercent*heap:
		t.Errorf("%d bytes were counted for %s, and the heap grew by %d", counted, kind, heap)
	}
}

// Heap returns the bytes of the objects that are alive.
func Heap() int64 {
	// A pool lets go of its objects in the second collection.
	runtime.GC()
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func total(memory *budget.Budget) (sum int64) {
	for kind := range budget.Kinds {
		sum += memory.Used(kind)
	}
	return sum
}
