package filter

import "math"

// againstInteger reports whether a comparison sets an integer literal against something that is no literal.
func againstInteger(left, right *node) bool {
	return left.value.kind == kindInteger && right.operator != literal ||
		right.value.kind == kindInteger && left.operator != literal
}

func (d dialect) compare(comparison operator, left, right Value, integerLiteral bool) outcome {
	equality := comparison == equal || comparison == notEqual
	switch {
	case equality && left.kind == kindString && right.kind == kindString:
		return decided((left.text == right.text) == (comparison == equal))
	case right.kind == kindFailed:
		return right.absence()
	case left.absent():
		return left.absence()
	case right.absent():
		return right.absence()
	}
	left, right = d.converted(left), d.converted(right)
	switch {
	case left.isNumber() && right.isNumber():
		if d == dialectSQL92 && integerLiteral && left.kind != right.kind {
			return outcome{Invalid, floatAgainstInteger}
		}
		return decided(compareNumbers(comparison, left, right))
	case equality && left.kind == kindBoolean && right.kind == kindBoolean:
		return decided((left.bits == right.bits) == (comparison == equal))
	case d.converts() && (!equality || left.isNumber() || right.isNumber()):
		return d.mismatch(notNumber)
	case !equality && left.kind == right.kind:
		return d.mismatch(unordered)
	default:
		return d.mismatch(unlikeTypes)
	}
}

func (d dialect) converted(value Value) Value {
	if value.kind == kindString && d.converts() {
		return spelled(value.text)
	}
	return value
}

func compareNumbers(comparison operator, left, right Value) bool {
	if left.kind == kindInteger && right.kind == kindInteger {
		return holds(comparison, left.integer(), right.integer())
	}
	return holds(comparison, left.float(), right.float())
}

func holds[T int64 | float64](comparison operator, left, right T) bool {
	switch comparison {
	case equal:
		return left == right
	case notEqual:
		return left != right
	case less:
		return left < right
	case lessOrEqual:
		return left <= right
	case greater:
		return left > right
	default:
		return left >= right
	}
}

// undefined is the value of arithmetic that has no result.
func (d dialect) undefined(why reason) Value {
	if d == dialectSQL92 {
		return Value{kind: kindFailed, bits: uint64(why)}
	}
	return Value{kind: kindNull, bits: uint64(why)}
}

// number gives an operand of arithmetic as a number, or as an absent value.
func (d dialect) number(value Value) Value {
	if value = d.converted(value); value.isNumber() || value.absent() {
		return value
	}
	return d.undefined(notNumber)
}

func (d dialect) calculate(operation operator, left, right Value) Value {
	left, right = d.number(left), d.number(right)
	switch {
	case right.kind == kindFailed:
		return right
	case left.absent():
		return left
	case right.absent():
		return right
	case (operation == divide || operation == remainder) && right.float() == 0:
		return d.undefined(divisionByZero)
	case left.kind == kindFloat || right.kind == kindFloat:
		return Float(calculateFloats(operation, left.float(), right.float()))
	}
	result, fits := calculateIntegers(operation, left.integer(), right.integer())
	if !fits {
		return d.undefined(overflow)
	}
	return Integer(result)
}

func calculateFloats(operation operator, left, right float64) float64 {
	switch operation {
	case plus:
		return left + right
	case minus:
		return left - right
	case multiply:
		return left * right
	case divide:
		return left / right
	default:
		return math.Mod(left, right)
	}
}

func calculateIntegers(operation operator, left, right int64) (result int64, fits bool) {
	switch operation {
	case plus:
		result = left + right
		return result, (result > left) == (right > 0)
	case minus:
		result = left - right
		return result, (result < left) == (right > 0)
	case multiply:
		result = left * right
		return result, right == 0 || result/right == left && (left != math.MinInt64 || right != -1)
	case divide:
		return left / right, left != math.MinInt64 || right != -1
	default:
		return left % right, true
	}
}
