package filter

// Truth is the value of a condition: SQL's three, and a failure.
type Truth uint8

// Invalid ends the evaluation, whatever NOT, AND or OR encloses it.
const (
	False Truth = iota
	True
	Unknown
	Invalid
)

// String returns "false", "true", "unknown" or "error".
func (t Truth) String() string { return [...]string{"false", "true", "unknown", "error"}[t] }

// reason says why a condition was not settled by comparing like with like.
type reason uint8

const (
	noReason reason = iota
	unlikeTypes
	unordered
	notNumber
	notBoolean
	notString
	floatAgainstInteger
	divisionByZero
	overflow
)

type outcome struct {
	truth  Truth
	reason reason
}

func decided(holds bool) outcome {
	if holds {
		return outcome{truth: True}
	}
	return outcome{truth: False}
}

func (o outcome) negated() outcome {
	if o.truth <= True {
		o.truth = True - o.truth
	}
	return o
}

// mismatch is the outcome of comparing values that do not fit together.
func (d dialect) mismatch(why reason) outcome {
	if d == dialectSQL92 {
		return outcome{Invalid, why}
	}
	return outcome{False, why}
}

// absent reports whether the value is NULL or a failure, which operators pass on.
func (v Value) absent() bool { return v.kind == kindNull || v.kind == kindFailed }

// absence is the outcome of a condition on an absent value.
func (v Value) absence() outcome {
	if v.kind == kindFailed {
		return outcome{Invalid, reason(v.bits)}
	}
	return outcome{Unknown, reason(v.bits)}
}

// evaluation is one filter's run on one message.
type evaluation struct {
	dialect
	source Source
	// Once spent is above limit, the run ends as soon as it can, and its outcome means nothing.
	spent, limit cost
}

// test evaluates a node as a condition, from left to right and no further than needed.
func (e *evaluation) test(n *node) outcome {
	e.spent += nodeCost
	if e.spent > e.limit {
		return outcome{truth: Invalid}
	}
	switch n.operator {
	case and, or:
		decisive := decided(n.operator == or)
		result := decisive.negated()
		for _, operand := range n.operands {
			next := e.test(operand)
			if next.truth == decisive.truth || next.truth == Invalid {
				return next
			}
			if next.truth == Unknown {
				result = next
			}
		}
		return result
	case not:
		return e.test(n.operands[0]).negated()
	case equal, notEqual, less, lessOrEqual, greater, greaterOrEqual:
		left, right := n.operands[0], n.operands[1]
		return e.compare(n.operator, e.value(left), e.value(right), againstInteger(left, right))
	case between:
		return e.between(n)
	case in:
		return e.in(n.list, e.value(n.operands[0]), n.negated)
	case like:
		value := e.value(n.operands[0])
		e.spent += n.pattern.costOn(len(value.text))
		if e.spent > e.limit {
			return outcome{truth: Invalid}
		}
		return e.like(n.pattern, value, n.negated)
	case matches:
		return e.search(n.regex, e.value(n.operands[0]))
	case isNull:
		value := e.value(n.operands[0])
		if value.kind == kindFailed {
			return value.absence()
		}
		return decided(value.IsNull() != n.negated)
	default:
		switch value := e.value(n); {
		case value.kind == kindBoolean:
			return decided(value.boolean())
		case value.absent():
			return value.absence()
		default:
			return outcome{Unknown, notBoolean}
		}
	}
}

func (e *evaluation) value(n *node) Value {
	e.spent += nodeCost
	switch n.operator {
	case literal:
		e.spent += e.readCost(n.value)
		return n.value
	case identifier:
		value := e.source.Lookup(n.name)
		e.spent += lookupCost + e.readCost(value)
		return value
	case plus:
		return e.number(e.value(n.operands[0]))
	case minus:
		return e.calculate(multiply, Integer(-1), e.value(n.operands[0]))
	case chain:
		result := e.value(n.operands[0])
		for _, operand := range n.operands[1:] {
			if e.spent > e.limit {
				break
			}
			result = e.calculate(operand.joiner, result, e.value(operand))
		}
		return result
	default:
		switch result := e.test(n); result.truth {
		case Unknown:
			return Value{kind: kindNull, bits: uint64(result.reason)}
		case Invalid:
			return Value{kind: kindFailed, bits: uint64(result.reason)}
		default:
			return Boolean(result.truth == True)
		}
	}
}

// between is two comparisons: value >= low AND value <= high, or when negated value < low OR value > high.
func (e *evaluation) between(n *node) outcome {
	subject, low, high := n.operands[0], n.operands[1], n.operands[2]
	lowTest, highTest := greaterOrEqual, lessOrEqual
	if n.negated {
		lowTest, highTest = less, greater
	}
	decisive := decided(n.negated).truth
	value := e.value(subject)
	first := e.compare(lowTest, value, e.value(low), againstInteger(subject, low))
	if first.truth == decisive || first.truth == Invalid {
		return first
	}
	second := e.compare(highTest, value, e.value(high), againstInteger(subject, high))
	if first.truth == Unknown && second.truth != decisive && second.truth != Invalid {
		return first
	}
	return second
}

// in does not negate a mismatch: a value of another type satisfies neither IN nor NOT IN, as it satisfies
// neither = nor <>. The same holds for like.
func (d dialect) in(entries *list, value Value, negated bool) outcome {
	switch {
	case value.kind == kindString:
		return decided(entries.has(value.text) != negated)
	case value.absent():
		return value.absence()
	}
	keys, count := valueKeys(value)
	for _, k := range keys[:count] {
		if entries.hasKey(k) {
			return decided(!negated)
		}
	}
	if value.isNumber() && entries.allNumbers || value.kind == kindBoolean && entries.allBooleans {
		return decided(negated)
	}
	return d.mismatch(notString)
}

func (d dialect) like(wanted *pattern, value Value, negated bool) outcome {
	switch {
	case value.kind == kindString:
		return decided(wanted.matches(value.text) != negated)
	case value.absent():
		return value.absence()
	default:
		return d.mismatch(notString)
	}
}
