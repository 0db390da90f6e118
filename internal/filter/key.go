package filter

import (
	"cmp"
	"math"
)

// key makes equality of numbers and booleans a matter of hashing: a value equals a literal
// exactly when valueKeys of the one and literalKeys of the other share a key.
//
// That takes two keys from 2^53 up, where equality is not transitive: two different
// integers can both equal one floating-point number.
type key struct {
	space keySpace
	bits  uint64
}

func (k key) compare(other key) int {
	return cmp.Or(cmp.Compare(k.space, other.space), cmp.Compare(k.bits, other.bits))
}

type keySpace uint64

const (
	booleanSpace  keySpace = iota
	numberSpace            // floating-point and small integer literals, as float64
	exactSpace             // large integer literals, for integer values to find
	roundedSpace           // large integer literals as float64, for floating-point values to find
	mismatchSpace          // the index's own: see literalClasses
)

func floatKey(space keySpace, number float64) key {
	if number == 0 {
		number = 0 // negative zero has other bits
	}
	return key{space, math.Float64bits(number)}
}

func isLarge(number Value) bool { return math.Abs(number.float()) >= 1<<53 }

func literalKeys(value Value) (keys [2]key, count int) {
	switch {
	case value.kind == kindBoolean:
		return [2]key{{booleanSpace, value.bits}}, 1
	case value.kind == kindInteger && isLarge(value):
		return [2]key{{exactSpace, value.bits}, floatKey(roundedSpace, value.float())}, 2
	case value.isNumber():
		return [2]key{floatKey(numberSpace, value.float())}, 1
	default:
		return keys, 0
	}
}

func valueKeys(value Value) (keys [2]key, count int) {
	switch {
	case !value.isNumber() || !isLarge(value):
		return literalKeys(value)
	case value.kind == kindInteger:
		return [2]key{floatKey(numberSpace, value.float()), {exactSpace, value.bits}}, 2
	default:
		return [2]key{floatKey(numberSpace, value.float()), floatKey(roundedSpace, value.float())}, 2
	}
}
