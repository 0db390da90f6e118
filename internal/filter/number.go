package filter

import (
	"errors"
	"math"
	"strconv"
	"strings"
)

func hasRadix(text, letters string) bool {
	return len(text) > 1 && text[0] == '0' && strings.IndexByte(letters, text[1]) >= 0
}

// numberLiteral reads a Java literal. It takes the sign too, since the least long has no positive form.
// Go's literals differ from Java's only in the suffixes, 0o, and an underscore after the radix.
func numberLiteral(text string, negative bool) (Value, error) {
	hexadecimal, binary := hasRadix(text, "xX"), hasRadix(text, "bB")
	if hasRadix(text, "oO") || (hexadecimal || binary) && strings.HasPrefix(text[2:], "_") {
		return Value{}, strconv.ErrSyntax
	}
	if hexadecimal && strings.ContainsAny(text, "pP") || !hexadecimal && strings.ContainsAny(text, ".eEfFdD") {
		return floatLiteral(text, negative)
	}
	if last := text[len(text)-1]; last == 'l' || last == 'L' {
		text = text[:len(text)-1]
	}
	magnitude, err := strconv.ParseUint(text, 0, 64)
	if err != nil {
		return Value{}, errors.Unwrap(err)
	}
	limit := uint64(math.MaxInt64)
	if negative {
		limit++
	}
	// The other radixes spell all 64 bits, the sign included.
	if text[0] != '0' && magnitude > limit {
		return Value{}, strconv.ErrRange
	}
	if negative {
		magnitude = -magnitude
	}
	return Integer(int64(magnitude)), nil
}

func floatLiteral(text string, negative bool) (Value, error) {
	precision := 64
	switch text[len(text)-1] {
	case 'f', 'F':
		precision, text = 32, text[:len(text)-1]
	case 'd', 'D':
		text = text[:len(text)-1]
	}
	number, err := strconv.ParseFloat(text, precision)
	if err != nil {
		return Value{}, errors.Unwrap(err)
	}
	if negative {
		number = -number
	}
	return Float(number), nil
}

// spelled returns the number or boolean that a string spells, or else the string.
func spelled(text string) Value {
	switch {
	case len(text) == len("true") && strings.EqualFold(text, "true"):
		return Boolean(true)
	case len(text) == len("false") && strings.EqualFold(text, "false"):
		return Boolean(false)
	}
	if number, ok := spelledNumber(text); ok {
		return number
	}
	return String(text)
}

// spelledNumber reads a decimal number with an optional sign, fraction and exponent, and nothing around it.
// It gives strconv only what will parse, because strconv's errors allocate.
func spelledNumber(text string) (Value, bool) {
	negative, rest := cutSign(text)
	whole, rest := cutDigits(rest)
	if whole != "" && rest == "" {
		if number, ok := exactInteger(whole, negative); ok {
			return number, true
		}
	}
	fraction := ""
	if strings.HasPrefix(rest, ".") {
		fraction, rest = cutDigits(rest[1:])
	}
	exponent, ok := readExponent(rest)
	if !ok || whole == "" && fraction == "" || overflows(whole, fraction, exponent) {
		return Value{}, false
	}
	number, err := strconv.ParseFloat(text, 64)
	return Float(number), err == nil
}

func cutSign(text string) (negative bool, rest string) {
	if text != "" && (text[0] == '-' || text[0] == '+') {
		return text[0] == '-', text[1:]
	}
	return false, text
}

func cutDigits(text string) (digits, rest string) {
	length := 0
	for length < len(text) && isDigit(text[length]) {
		length++
	}
	return text[:length], text[length:]
}

func exactInteger(digits string, negative bool) (Value, bool) {
	var magnitude uint64
	for i := range len(digits) {
		if magnitude > math.MaxInt64/10 {
			return Value{}, false
		}
		magnitude = magnitude*10 + uint64(digits[i]-'0')
	}
	if negative {
		return Integer(int64(-magnitude)), magnitude <= 1<<63
	}
	return Integer(int64(magnitude)), magnitude < 1<<63
}

// readExponent accepts nothing, or an exponent that takes up all of text.
func readExponent(text string) (exponent int, ok bool) {
	if text == "" {
		return 0, true
	}
	negative, rest := cutSign(text[1:])
	digits, rest := cutDigits(rest)
	for i := range len(digits) {
		exponent = min(exponent*10+int(digits[i]-'0'), 1<<26)
	}
	if negative {
		exponent = -exponent
	}
	return exponent, (text[0] == 'e' || text[0] == 'E') && digits != "" && rest == ""
}

// leastOverflow is 2^1024 - 2^970. Anything less rounds to a float64.
const leastOverflow = "1797693134862315807937289714053034150799341327100378269361737789804449682927647509466490179775872070963" +
	"3028641669288791094655554785194040263065748867150582068190890200070838367627385484581771153176447573027" +
	"0069855571366959622842914819860834936475292719074168444365510704342711559699508093042880177904174497792"

// overflows reports whether a decimal number rounds to infinity.
func overflows(whole, fraction string, exponent int) bool {
	const largestPlaces = len(leastOverflow)
	whole = strings.TrimLeft(whole, "0")
	places := len(whole) + exponent
	if whole == "" {
		whole = strings.TrimLeft(fraction, "0")
		places -= len(fraction) - len(whole)
		fraction = ""
	}
	if whole == "" || places != largestPlaces {
		return whole != "" && places > largestPlaces
	}
	var digits [largestPlaces]byte
	count := copy(digits[:], whole)
	count += copy(digits[count:], fraction)
	return string(digits[:count]) >= leastOverflow
}
