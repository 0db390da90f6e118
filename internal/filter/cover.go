package filter

import "iter"

// term is a condition that a lookup can decide: a name equals one literal, or one entry of a list.
type term struct {
	name    *Name
	literal Value
	list    *list
}

// slot is a value, or a class of values, that terms on a name are filed under.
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
		for entry := range t.list.entries {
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

// maxSlots bounds the values that a filter is filed under, and with them the work of filing it.
// A filter that needs more is evaluated for each message, which for a list is one lookup.
const maxSlots = 4096

// coverSearch finds one filter's cover.
type coverSearch struct {
	dialect  dialect
	crowding func(*Name, slot) int
	terms    []*node
	// steps counts the nodes and slots that have been looked at, for any cover.
	steps int
}

// find returns terms of which one must be true for the node to be true, or none if there are no such terms.
func (c *coverSearch) find(root *node) []*node {
	c.add(root, false)
	return c.terms
}

// add appends a node's cover to the terms. If it has rivals, add returns how crowded its fullest slot is.
func (c *coverSearch) add(n *node, rivals bool) (fullest int) {
	start := len(c.terms)
	switch n.operator {
	case or:
		for _, operand := range n.operands {
			before := len(c.terms)
			fullest = max(fullest, c.add(operand, rivals))
			if len(c.terms) == before {
				c.terms = c.terms[:start]
				return 0
			}
		}
	case and:
		for _, operand := range n.operands {
			if c.steps >= maxSlots {
				break
			}
			before := len(c.terms)
			size := c.add(operand, true)
			if len(c.terms) > before && (before == start || size < fullest) {
				c.terms, fullest = append(c.terms[:start], c.terms[before:]...), size
			} else {
				c.terms = c.terms[:before]
			}
		}
	default:
		return c.addTerm(n, rivals)
	}
	return fullest
}

func (c *coverSearch) addTerm(n *node, rivals bool) (fullest int) {
	t, ok := asTerm(n)
	slots := 1
	if t.list != nil {
		slots = t.list.slots
	}
	if !ok || c.steps+slots > maxSlots {
		c.steps++
		return 0
	}
	c.steps += slots
	c.terms = append(c.terms, n)
	if !rivals {
		return 0
	}
	for s := range c.dialect.slots(t) {
		if s.key.space != mismatchSpace {
			fullest = max(fullest, c.crowding(t.name, s))
		}
	}
	return fullest
}
