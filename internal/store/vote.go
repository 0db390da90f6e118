package store

import (
	"encoding/binary"
	"errors"
	"io"
	"io/fs"
)

// This file lets a member vote while the lock is held.
//
// Every vote goes into the journal, which takes the lock. The vote file gets the same
// vote without it, and so may be ahead. Load takes the later of the two.

const (
	voteName     = "vote"
	voteFileSize = 3*8 + checksumSize
)

// Ballot is a term, and the member voted for in it or zero.
type Ballot struct{ Term, Vote uint64 }

func (b Ballot) follows(earlier Ballot) bool {
	return b.Term > earlier.Term || (b.Term == earlier.Term && b.Vote != 0)
}

// Logged returns the journal's ballot.
func (m *Membership) Logged() Ballot { return Ballot{m.Term, m.Vote} }

// Promised returns the last ballot of the runs before this one.
func (r *Replica) Promised() Ballot {
	if r.filed.follows(r.Logged()) {
		return r.filed
	}
	return r.Logged()
}

// WriteVote makes a ballot durable. A release that reads only format 1 would not see it, so format 2 must be
// in force. After an error the ballot must wait for the journal. It is for one goroutine, and needs no lock.
func (r *Replica) WriteVote(ballot Ballot) error {
	s, order := r.store, binary.LittleEndian
	if err := s.failed(); err != nil {
		return err
	}
	var data []byte
	for _, number := range [...]uint64{r.ID, ballot.Term, ballot.Vote} {
		data = order.AppendUint64(data, number)
	}
	data = order.AppendUint32(data, s.voteChecksum(data))
	_, err := s.replace(voteName, func(target io.Writer) error {
		_, err := target.Write(data)
		return err
	})
	return err
}

func (s *Store) voteChecksum(data []byte) uint32 {
	return checksum(data) ^ placeMask(s.identity.salt(), 0)
}

// readVote ignores a file that an earlier member has left in the directory.
func (r *Replica) readVote() error {
	s, order := r.store, binary.LittleEndian
	var data [voteFileSize]byte
	count, err := s.readAt(voteName, 0, data[:], 0)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case count < voteFileSize:
		return s.readError(voteName, 0, err)
	case order.Uint32(data[24:]) != s.voteChecksum(data[:24]):
		return s.damage(voteName, 0, "the vote fails its checksum")
	case order.Uint64(data[:]) == r.ID:
		r.filed = Ballot{order.Uint64(data[8:]), order.Uint64(data[16:])}
	}
	return nil
}
