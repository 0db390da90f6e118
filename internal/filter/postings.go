package filter

import (
	"slices"
	"sort"
)

// posting files an entry under a slot. It has the slot's hash above the entry's id.
type posting uint64

func postingOf(hash, id uint32) posting { return posting(hash)<<32 | posting(id) }

func (p posting) hash() uint32 { return uint32(p >> 32) }
func (p posting) id() uint32   { return uint32(p) }

const (
	maxRun = 256
	// runStep is how much a run grows at a time, which keeps its spare room small.
	runStep      = 16
	postingBytes = 8
	runBytes     = 32
	// expectedPostingBytes includes a posting's share of its run's spare room.
	expectedPostingBytes = 10
)

// postings is a sorted set, kept in short runs. Unlike a hash table it never
// has to be rebuilt, and is no slower when many postings have one hash.
type postings struct {
	runs []run // none is empty
	// room sums the runs' capacities.
	room int
}

type run struct {
	last     posting
	postings []posting
}

func (p *postings) memory() int { return p.room*postingBytes + cap(p.runs)*runBytes }

// seek returns the place of the least posting that is at least the wanted one. The run is past the last if there is none.
func (p *postings) seek(wanted posting) (at, index int, found bool) {
	at = sort.Search(len(p.runs), func(at int) bool { return p.runs[at].last >= wanted })
	if at < len(p.runs) {
		index, found = slices.BinarySearch(p.runs[at].postings, wanted)
	}
	return at, index, found
}

func (p *postings) add(added posting) {
	if len(p.runs) == 0 {
		p.runs = append(p.runs, run{})
		p.set(0, []posting{added})
		return
	}
	at, index, found := p.seek(added)
	if found {
		return
	}
	if at == len(p.runs) {
		at--
		index = len(p.runs[at].postings)
	}
	grown := p.runs[at].postings
	if len(grown) == cap(grown) {
		grown = append(slices.Grow([]posting(nil), len(grown)+min(len(grown), runStep)), grown...)
	}
	grown = slices.Insert(grown, index, added)
	if len(grown) < maxRun {
		p.set(at, grown)
		return
	}
	p.runs = slices.Insert(p.runs, at+1, run{})
	p.set(at, slices.Clone(grown[:maxRun/2]))
	p.set(at+1, slices.Clone(grown[maxRun/2:]))
}

func (p *postings) remove(removed posting) {
	at, index, found := p.seek(removed)
	if !found {
		return
	}
	shrunk := slices.Delete(p.runs[at].postings, index, index+1)
	switch {
	case len(shrunk) == 0:
		p.room -= cap(shrunk)
		p.runs = slices.Delete(p.runs, at, at+1)
	case len(shrunk) < cap(shrunk)/2:
		p.set(at, slices.Clone(shrunk))
	default:
		p.set(at, shrunk)
	}
}

func (p *postings) set(at int, members []posting) {
	p.room += cap(members) - cap(p.runs[at].postings)
	p.runs[at] = run{last: members[len(members)-1], postings: members}
}

// each visits the ids that are filed under a hash, in order, while visit returns true.
func (p *postings) each(hash uint32, visit func(id uint32) bool) {
	at, index, _ := p.seek(postingOf(hash, 0))
	for _, current := range p.runs[at:] {
		for _, next := range current.postings[index:] {
			if next.hash() != hash || !visit(next.id()) {
				return
			}
		}
		index = 0
	}
}

// count returns how many ids are filed under a hash: exactly if they are few, and else roughly.
func (p *postings) count(hash uint32) int {
	fromRun, from, _ := p.seek(postingOf(hash, 0))
	toRun, to, _ := p.seek(postingOf(hash, 1<<32-1))
	if fromRun == toRun {
		return to - from
	}
	return len(p.runs[fromRun].postings) - from + (toRun-fromRun-1)*maxRun/2 + to
}
