//go:build !linux

package store

// discardMemory leaves an unused buffer to the collector.
func discardMemory([]byte) {}
