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
	like    // also CONTAINS, STARTSWITH and ENDSWITH
	matches // REGEX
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
	regex      *regex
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
