package filter

import "iter"

// term is a condition that a lookup can decide: a name equals one literal, or one entry of a list.
type term struct {
	name    *Name
	literal Value
	list    *list
}

// slot names a bucket within a column.
type slot struct {
	isText bool
	text   string
	key    key
}

// The classes of literal, by which values sql92's equality fails on. A term is also filed under
// its literal's class, so that a value that fails against the class is counted, not skipped.
const (
	integerClass = iota
	floatClass
	booleanClass
	textClass
	numberTextClass
	booleanTextClass
)

// literalClasses has an example of each class.
var literalClasses = [...]Value{
	integerClass:     Integer(0),
	floatClass:       Float(0),
	booleanClass:     Boolean(true),
	textClass:        String("text"),
	numberTextClass:  String("0"),
	booleanTextClass: String("true"),
}

func classOf(literal Value) int {
	switch meaning := spelled(literal.text); {
	case literal.kind == kindInteger:
		return integerClass
	case literal.kind == kindFloat:
		return floatClass
	case literal.kind == kindBoolean:
		return booleanClass
	case meaning.isNumber():
		return numberTextClass
	case meaning.kind == kindBoolean:
		return booleanTextClass
	default:
		return textClass
	}
}

func failsAgainst(value Value, class int) bool {
	example := literalClasses[class]
	return dialectSQL92.compare(equal, value, example, example.kind == kindInteger).truth == Invalid
}

func asTerm(n *node) (term, bool) {
	switch {
	case n.operator == identifier:
		return term{name: n.name, literal: Boolean(true)}, true
	case n.operator == in && !n.negated && n.operands[0].operator == identifier:
		return term{name: n.operands[0].name, list: n.list}, true
	case n.operator == equal:
		left, right := n.operands[0], n.operands[1]
		if left.operator == literal {
			left, right = right, left
		}
		return term{name: left.name, literal: right.value}, left.operator == identifier && right.operator == literal
	default:
		return term{}, false
	}
}

// slots yields every slot that a term is filed under, some perhaps twice.
func (d dialect) slots(t term) iter.Seq[slot] {
	return func(yield func(slot) bool) {
		if t.list == nil {
			d.yieldSlots(t.literal, yield)
			return
		}
		for _, entry := range t.list.entries {
			if !d.yieldSlots(String(entry), yield) {
				return
			}
		}
	}
}

func (d dialect) yieldSlots(literal Value, yield func(slot) bool) bool {
	if literal.kind == kindString && !yield(slot{isText: true, text: literal.text}) {
		return false
	}
	keys, count := literalKeys(d.converted(literal))
	for _, k := range keys[:count] {
		if !yield(slot{key: k}) {
			return false
		}
	}
	return d != dialectSQL92 || yield(slot{key: key{mismatchSpace, uint64(classOf(literal))}})
}

// appendCover adds terms of which one must be true for the node to be true, or adds none if there are
// no such terms. It also returns the size of the fullest bucket that they would be filed in.
func (d dialect) appendCover(terms []term, n *node, crowding func(*Name, slot) int) (_ []term, fullest int) {
	start := len(terms)
	switch n.operator {
	case or:
		for _, operand := range n.operands {
			before, size := len(terms), 0
			terms, size = d.appendCover(terms, operand, crowding)
			if len(terms) == before {
				return terms[:start], 0
			}
			fullest = max(fullest, size)
		}
	case and:
		for _, operand := range n.operands {
			before, size := len(terms), 0
			terms, size = d.appendCover(terms, operand, crowding)
			if len(terms) > before && (before == start || size < fullest) {
				terms, fullest = append(terms[:start], terms[before:]...), size
			} else {
				terms = terms[:before]
			}
		}
	default:
		t, ok := asTerm(n)
		if !ok {
			return terms, 0
		}
		for s := range d.slots(t) {
			if s.key.space != mismatchSpace {
				fullest = max(fullest, crowding(t.name, s))
			}
		}
		terms = append(terms, t)
	}
	return terms, fullest
}
