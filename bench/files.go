package main

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash"
	"hash/crc32"
	"io"
	"math/rand/v2"
	"os"
	"time"
)

// payload is a synced file whose checksum is known.
type payload struct {
	path     string
	size     int64
	checksum uint32
}

func newChecksum() hash.Hash32 { return crc32.New(crc32.MakeTable(crc32.Castagnoli)) }

// noise is endless bytes that do not compress, and in which no two pages are equal.
type noise struct {
	block []byte
	pages uint64
}

func (n *noise) Read(b []byte) (int, error) {
	if n.block == nil {
		n.block = make([]byte, mib)
		_, _ = rand.NewChaCha8([32]byte{}).Read(n.block) // never fails
	}
	count := copy(b, n.block)
	for at := 0; at+8 <= count; at += 4 * kib {
		n.pages++
		binary.BigEndian.PutUint64(b[at:], n.pages)
	}
	return count, nil
}

func newPayload(ctx context.Context, path string, size int64) (payload, error) {
	checksum := newChecksum()
	err := writeSynced(ctx, path, io.TeeReader(io.LimitReader(new(noise), size), checksum))
	return payload{path, size, checksum.Sum32()}, err
}

// plainCopy returns the bytes a second at which this disk takes a copy of the payload and syncs it.
func (p payload) plainCopy(ctx context.Context) (float64, error) {
	source, err := os.Open(p.path)
	if err != nil {
		return 0, err
	}
	flushDisks()
	began := time.Now()
	err = writeSynced(ctx, p.path+".copy", source)
	rate := float64(p.size) / time.Since(began).Seconds()
	return rate, errors.Join(err, source.Close(), os.Remove(p.path+".copy"))
}

// verify checks that a file equals the payload, and removes it.
func (p payload) verify(ctx context.Context, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	checksum := newChecksum()
	if err = copyBytes(ctx, checksum, file); err == nil {
		err = p.matches(checksum)
	}
	return errors.Join(err, file.Close(), os.Remove(path))
}

func (p payload) matches(checksum hash.Hash32) error {
	if checksum.Sum32() != p.checksum {
		return fmt.Errorf("a body of %s arrived changed", size(float64(p.size)))
	}
	return nil
}

func writeSynced(ctx context.Context, path string, source io.Reader) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	return errors.Join(copyBytes(ctx, file, source), file.Sync(), file.Close())
}

// copyBytes reads and writes. io.Copy would let a file system share the blocks and write nothing.
func copyBytes(ctx context.Context, target io.Writer, source io.Reader) error {
	buffer := make([]byte, mib)
	for ctx.Err() == nil {
		count, readErr := source.Read(buffer)
		if _, err := target.Write(buffer[:count]); err != nil {
			return err
		}
		if errors.Is(readErr, io.EOF) {
			return nil
		} else if readErr != nil {
			return readErr
		}
	}
	return context.Cause(ctx)
}
