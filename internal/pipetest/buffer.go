package pipetest

import (
	"strings"
	"sync"
)

// Buffer gathers a log or a socket's output, which a test may read meanwhile.
type Buffer struct {
	mutex sync.Mutex
	data  []byte
}

func (b *Buffer) Write(data []byte) (int, error) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.data = append(b.data, data...)
	return len(data), nil
}

func (b *Buffer) String() string {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return string(b.data)
}

// Contains reports whether a text has been written.
func (b *Buffer) Contains(text string) bool { return strings.Contains(b.String(), text) }
