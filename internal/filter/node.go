package filter

type operator uint8

const (
	literal operator = iota
	identifier

	// Operators that give a number.
	chain // operands joined by their own `joiner`, applied from the left
	plus
	minus
	multiply
	divide
	remainder

	// Operators that give a truth.
	and
	or
	not
	equal
	notEqual
	less
	lessOrEqual
	greater
	greaterOrEqual
	between
	in
	like // also CONTAINS, STARTSWITH and ENDSWITH
	isNull
)

// node is one part of an expression. Chains of AND, OR and arithmetic are flat, so that
// MaxDepth bounds every recursion over the tree.
type node struct {
	operator   operator
	joiner     operator // as an operand of a chain: how it joins the result so far
	negated    bool     // NOT BETWEEN, NOT IN, NOT LIKE, IS NOT NULL
	start, end int32    // where it stands in the source
	operands   []*node
	value      Value // of a literal
	name       *Name // of an identifier
	list       *list
	pattern    *pattern
}

// staticType is what the text alone says about a node's value.
type staticType uint8

const (
	anyType staticType = iota
	booleanType
	numberType
	stringType
)

func (t staticType) String() string {
	return [...]string{"a property", "a condition", "a number", "a string"}[t]
}

func (n *node) staticType() staticType {
	switch {
	case n.operator == identifier:
		return anyType
	case n.operator >= and, n.value.kind == kindBoolean:
		return booleanType
	case n.value.kind == kindString:
		return stringType
	default:
		return numberType
	}
}

// list is the right side of IN. Only a dialect that converts strings fills the fields after the first two.
type list struct {
	entries []string
	strings map[string]struct{}

	converted   map[key]struct{} // the keys of the entries that spell a number or a boolean
	allNumbers  bool
	allBooleans bool
}

func newList(entries []string, d dialect) *list {
	l := &list{entries: entries, strings: make(map[string]struct{}, len(entries))}
	for _, entry := range entries {
		l.strings[entry] = struct{}{}
	}
	if !d.converts() {
		return l
	}
	l.converted, l.allNumbers, l.allBooleans = map[key]struct{}{}, true, true
	for _, entry := range entries {
		value := spelled(entry)
		l.allNumbers = l.allNumbers && value.isNumber()
		l.allBooleans = l.allBooleans && value.kind == kindBoolean
		keys, count := literalKeys(value)
		for _, k := range keys[:count] {
			l.converted[k] = struct{}{}
		}
	}
	return l
}
