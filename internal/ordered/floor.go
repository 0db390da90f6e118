package ordered

// Floor returns the entry with the greatest key that is at most limit.
func (t *Table[V]) Floor(limit uint64) (key uint64, value V, found bool) {
	at, index, exact := t.find(limit)
	if at < 0 {
		return 0, value, false
	}
	if !exact {
		index--
	}
	if index < t.branches[at].leaf.start {
		if at == 0 {
			return 0, value, false
		}
		at--
		index = len(t.branches[at].leaf.offsets) - 1
	}
	holder := t.branches[at]
	return holder.base + uint64(holder.leaf.offsets[index]), holder.leaf.values[index], true
}
