package filter

// What the parts of a compiled filter take, with their places in an Index.
const (
	nodeMemory      = 320
	entryMemory     = 256 // of a list
	searchMemory    = 112
	characterMemory = 8  // of a pattern
	automatonMemory = 48 // for each of its characters
)

// Memory returns about how many bytes the filter takes once it is indexed. That can be over a hundred
// times its length, so MaxLength alone does not bound what many filters take.
func (f *Filter) Memory() int {
	if f == nil {
		return 0
	}
	return len(f.text) + f.root.memory()
}

func (n *node) memory() int {
	size := nodeMemory
	for _, operand := range n.operands {
		size += operand.memory()
	}
	if n.list != nil {
		size += entryMemory * (len(n.list.entries) + len(n.list.converted))
	}
	if n.pattern != nil {
		size += characterMemory * int(n.end-n.start)
		for _, part := range n.pattern.middle {
			size += searchMemory
			if part.automaton != nil {
				size += automatonMemory * len(part.automaton.characters)
			}
		}
	}
	return size
}
