package main

import (
	"context"
	"net"
	"sync"
	"time"
)

const (
	chunkSize = 128 * kib
	// lineChunks bounds what one direction holds, far above what a long round trip has on its way.
	lineChunks = 8192
)

// delayLine starts a proxy that holds each byte for a time in each direction. The context must end before the brokers
// do, since a write to a dead one raises SIGPIPE, which ends the run.
func delayLine(ctx context.Context, target string, delay time.Duration) (address string, err error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			if far, err := net.Dial("tcp", target); err != nil {
				_ = near.Close()
			} else {
				go carryLate(ctx, near, far, delay)
				go carryLate(ctx, far, near, delay)
			}
		}
	}()
	return listener.Addr().String(), nil
}

type chunk struct {
	room [chunkSize]byte
	size int
	due  time.Time
}

// carryLate ends when its source does, as it will with the brokers.
func carryLate(ctx context.Context, from, to net.Conn, delay time.Duration) {
	spare := sync.Pool{New: func() any { return new(chunk) }}
	line := make(chan *chunk, lineChunks)
	go func() {
		defer close(line)
		for err := error(nil); err == nil; {
			next, _ := spare.Get().(*chunk)
			next.size, err = from.Read(next.room[:])
			next.due = time.Now().Add(delay)
			line <- next
		}
	}()
	for next := range line {
		time.Sleep(time.Until(next.due))
		if ctx.Err() == nil {
			_, _ = to.Write(next.room[:next.size])
		}
		spare.Put(next)
	}
	_ = to.Close()
}
