package store

import (
	"bytes"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
)

const (
	formatVersion = 1
	formatLine    = "towline store format %d\n"
)

type identity [16]byte

// salt marks every frame, so that neither another store's file nor a message
// that imitates a frame passes for one.
func (i identity) salt() uint64 { return binary.LittleEndian.Uint64(i[:]) }

func (i identity) encode() []byte {
	return sealed(fmt.Appendf(nil, formatLine+"identity %x\n", formatVersion, i[:]))
}

func sealed(text []byte) []byte { return fmt.Appendf(text, "checksum %08x\n", checksum(text)) }

func (i identity) write(target io.Writer) error {
	_, err := target.Write(i.encode())
	return err
}

// identify locks the directory and reads the format file, or writes it in an empty one.
func (s *Store) identify(random io.Reader) error {
	if err := s.directory.Lock(); err != nil {
		return err
	}
	entries, err := s.directory.List()
	if err != nil {
		return err
	}
	if hasEntry(entries, formatName) {
		return s.readIdentity()
	}
	if hasEntry(entries, unfinishedName) {
		return errUnfinished
	}
	for _, entry := range entries {
		if entry.Name != lostAndFoundName && entry.Name != damagedName && entry.Name != formatName+temporarySuffix {
			return fmt.Errorf("not empty and not a Towline store: it holds %q but no %q file", entry.Name, formatName)
		}
	}
	if random == nil {
		random = rand.Reader
	}
	if _, err := io.ReadFull(random, s.identity[:]); err != nil {
		return err
	}
	_, err = s.replace(formatName, s.identity.write)
	return err
}

func (s *Store) readIdentity() error {
	text := make([]byte, 256)
	count, err := s.readAt(formatName, 0, text, 0)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	text = text[:count]
	var version int
	var name []byte
	_, err = fmt.Sscanf(string(text), formatLine+"identity %x\n", &version, &name)
	// Every format ends the file with this line, so that damage does not pass for a version.
	at := max(bytes.LastIndex(text, []byte("checksum ")), 0)
	// A file of this format's length that lacks the line is this format's, damaged.
	unsealed := at == 0 && len(text) != len(s.identity.encode()) && bytes.HasPrefix(text, fmt.Appendf(nil, formatLine, version))
	if version > formatVersion && (unsealed || bytes.Equal(text, sealed(text[:at:at]))) {
		return fmt.Errorf("written in format %d by a newer Towline; this one reads format %d", version, formatVersion)
	} else if version > formatVersion {
		return s.damage(formatName, 0, fmt.Sprintf("it claims the newer format %d, and fails its checksum", version))
	}
	copy(s.identity[:], name)
	if err != nil || !bytes.Equal(text, s.identity.encode()) {
		return s.damage(formatName, 0, "not a Towline format file")
	}
	return nil
}
