package cluster

import (
	"fmt"

	"github.com/towline-mq/towline/internal/store"
)

// formats is a greeting's part on data formats. A release that leaves it out has and reads format 1.
type formats struct {
	// Format is that of the member's data directory.
	Format store.Format `json:"format,omitempty"`
	// Reads is the newest that its release reads.
	Reads store.Format `json:"reads,omitempty"`
}

// checkReader returns a mismatch unless a member reads the format that another has.
// Its text names both, since an older release shows it as the other side's refusal.
func checkReader(reader *greeting, holder string, format store.Format) error {
	reads := max(reader.Reads, store.Format1)
	if format <= reads {
		return nil
	}
	return mismatch(fmt.Sprintf("the member %q has data of format %d, and the release of %q reads only format %d: upgrade %[3]q",
		holder, format, reader.Name, reads))
}

// checkFormat ends a connection that was made before this member's directory was upgraded, if the other end cannot follow.
func (m *Member) checkFormat(theirs *greeting) error {
	return checkReader(theirs, m.name, m.directoryFormat())
}

func (m *Member) directoryFormat() store.Format { return store.Format(m.format.Load()) }

func (m *Member) noteFormat(format store.Format) { m.format.Store(uint32(format)) }

// foundingFormat returns the newest format that all the first members read.
func foundingFormat(others []*greeting) store.Format {
	format := store.NewestFormat
	for _, each := range others {
		format = min(format, max(each.Reads, store.Format1))
	}
	return format
}
