package store

import (
	"bytes"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
)

const formatLine = "towline store format %d\n"

type identity [16]byte

// salt marks every frame, so that neither another store's file nor a message
// that imitates a frame passes for one.
func (i identity) salt() uint64 { return binary.LittleEndian.Uint64(i[:]) }

func (i identity) encode(format Format) []byte {
	return sealed(fmt.Appendf(nil, formatLine+"identity %x\n", format, i[:]))
}

func sealed(text []byte) []byte { return fmt.Appendf(text, "checksum %08x\n", checksum(text)) }

// writeIdentity writes the contents of the format file.
func (s *Store) writeIdentity(target io.Writer) error {
	_, err := target.Write(s.identity.encode(s.Format()))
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
	if s.member {
		// The cluster that it joins may still have members of an older release.
		s.formats.found(Format1)
	} else {
		s.formats.found(NewestFormat)
	}
	_, err = s.replace(formatName, s.writeIdentity)
	return err
}

func (s *Store) readIdentity() error {
	text := make([]byte, 256)
	count, err := s.readAt(formatName, 0, text, 0)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	text = text[:count]
	var format Format
	var name []byte
	_, err = fmt.Sscanf(string(text), formatLine+"identity %x\n", &format, &name)
	if format > NewestFormat && isNewer(text, format) {
		return newerFormatError(format)
	} else if format > NewestFormat {
		return s.damage(formatName, 0, fmt.Sprintf("it claims the newer format %d, and fails its checksum", format))
	}
	copy(s.identity[:], name)
	if err != nil || format < Format1 || !bytes.Equal(text, s.identity.encode(format)) {
		return s.damage(formatName, 0, "not a Towline format file")
	}
	s.formats.found(format)
	return nil
}

// isNewer tells a format file that a newer release wrote from one whose version is damaged.
func isNewer(text []byte, claimed Format) bool {
	// Every format ends the file with this line, so that damage does not pass for a version.
	if at := bytes.LastIndex(text, []byte("checksum ")); at > 0 {
		return bytes.Equal(text, sealed(text[:at:at]))
	}
	// A file of this format's length that lacks the line is this format's, damaged.
	return len(text) != len(identity{}.encode(NewestFormat)) && bytes.HasPrefix(text, fmt.Appendf(nil, formatLine, claimed))
}
