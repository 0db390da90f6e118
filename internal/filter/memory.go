package filter

import "errors"

// What the parts of a compiled filter take, in bytes.
const (
	filterBytes    = 96
	nodeBytes      = 128 // with its place among its parent's operands
	nameBytes      = 24
	listBytes      = 112
	patternBytes   = 96
	searchBytes    = 80
	characterBytes = 4
	automatonBytes = 64
	positionsBytes = 40 // for each of an automaton's characters
	// scratchBytes is what compiling needs for each byte of the text, and does not keep.
	scratchBytes = 6
)

// ErrNoMemory says that a filter's compilation was refused the memory that it asked for.
var ErrNoMemory = errors.New("there is no memory for the filter")

// Memory returns about how many bytes the filter takes. That can be a hundred
// times its length, so MaxLength alone does not bound what many filters take.
func (f *Filter) Memory() int64 {
	if f == nil {
		return 0
	}
	return int64(f.memory)
}

// IndexMemory returns about the most that the filter adds to an Index.
func (f *Filter) IndexMemory() int64 {
	if f == nil {
		return 0
	}
	return int64(entryBytes + min(f.slots, maxSlots)*expectedPostingBytes + min(f.names, maxSlots)*columnBytes)
}

// allocated rounds a size up as the runtime's allocator may.
func allocated(size int) int { return size + min(size/8, 8<<10) }

// allowance is the memory that one compilation has used, and been granted.
type allowance struct {
	grant         func(bytes int64) bool // nil grants all
	used, granted int
	refused       bool
}

// take reports whether the compilation may use so much more. It asks ahead, so that it asks seldom.
func (a *allowance) take(bytes int) bool {
	a.used += bytes
	if a.grant != nil && a.used > a.granted && !a.refused {
		wanted := a.used + a.used/8 + 1024
		a.refused = !a.grant(int64(wanted - a.granted))
		a.granted = wanted
	}
	return !a.refused
}

func (s *search) memory() int {
	size := searchBytes + allocated(len(s.text)+len(s.fallback)*4)
	if s.automaton != nil {
		size += automatonBytes + allocated(len(s.automaton.characters)*positionsBytes+cap(s.automaton.characters)*characterBytes)
	}
	return size
}
