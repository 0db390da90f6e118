package rocketmq

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/bits"
	"slices"
	"unicode/utf16"
	"unicode/utf8"
)

// jsonReader reads a JSON header in place. After a fault it is at the end, and every value is empty.
type jsonReader struct {
	text []byte
	at   int
	// unescaped has room for all of text, so what points into it stays valid.
	unescaped []byte
	faultAt   int // 0 for none, else one more than the offset
}

func (d *Decoder) readJSONHeader(header []byte) error {
	d.unescaped = slices.Grow(d.unescaped[:0], len(header))
	in, f := jsonReader{text: header, unescaped: d.unescaped}, &d.frame
	for more := in.enterObject(); more; more = in.nextMember() {
		switch string(in.key()) {
		case "code":
			f.Code = Code(in.int32())
		case "version":
			f.Version = in.int32()
		case "opaque":
			f.Opaque = in.int32()
		case "flag":
			f.Flag = in.int32()
		case "remark":
			f.Remark = in.scalar()
		case "extFields":
			if err := in.readFields(f); err != nil {
				return err
			}
		default:
			in.skipValue()
		}
	}
	if in.peek() != 0 || in.at < len(header) {
		in.fail()
	}
	if in.faultAt > 0 {
		return malformed("a header is not the JSON of one, from byte %d", in.faultAt-1)
	}
	return nil
}

func (r *jsonReader) readFields(f *Frame) error {
	if r.peek() == 'n' {
		r.scalar()
		return nil
	}
	for more := r.enterObject(); more; more = r.nextMember() {
		name := r.key()
		value := r.scalar()
		if value == nil {
			continue
		}
		if err := f.addField(name, value); err != nil {
			return err
		}
	}
	return nil
}

func (r *jsonReader) fail() {
	if r.faultAt == 0 {
		r.faultAt = r.at + 1
	}
	r.at = len(r.text)
}

// peek passes white space, and returns the next byte, or 0 at the end.
func (r *jsonReader) peek() byte {
	for ; r.at < len(r.text); r.at++ {
		if next := r.text[r.at]; next > ' ' || (next != ' ' && next != '\n' && next != '\r' && next != '\t') {
			return next
		}
	}
	return 0
}

func (r *jsonReader) accept(wanted byte) bool {
	// Clients write no white space.
	if (r.at == len(r.text) || r.text[r.at] != wanted) && r.peek() != wanted {
		return false
	}
	r.at++
	return true
}

func (r *jsonReader) expect(wanted byte) bool {
	found := r.accept(wanted)
	if !found {
		r.fail()
	}
	return found
}

// enterObject and nextMember report whether a member follows.
func (r *jsonReader) enterObject() bool { return r.expect('{') && !r.accept('}') }

func (r *jsonReader) nextMember() bool {
	if r.accept(',') {
		return true
	}
	r.expect('}')
	return false
}

func (r *jsonReader) key() []byte {
	name := r.string()
	r.expect(':')
	return name
}

// scalar returns a string's content, a number or a boolean as it is written, or nil for null.
func (r *jsonReader) scalar() []byte {
	if r.peek() == '"' {
		return r.string()
	}
	start := r.at
	for r.at < len(r.text) && isWordByte(r.text[r.at]) {
		r.at++
	}
	word := r.text[start:r.at]
	if len(word) == 0 {
		r.fail()
	}
	if len(word) == 0 || string(word) == "null" {
		return nil
	}
	return word
}

func isWordByte(b byte) bool {
	return (b >= '0' && b <= '9') || (b >= 'a' && b <= 'z') || b == '-' || b == '+' || b == '.' || b == 'E'
}

func (r *jsonReader) int32() int32 {
	number, valid := ParseNumber(r.scalar())
	if !valid || number < math.MinInt32 || number > math.MaxInt32 {
		r.fail()
	}
	return int32(number)
}

// skipValue only counts the brackets of what is nested, so no depth costs stack.
func (r *jsonReader) skipValue() {
	for depth := 0; r.faultAt == 0; {
		switch next := r.peek(); {
		case next == '{' || next == '[':
			depth++
			r.at++
		case depth > 0 && (next == '}' || next == ']'):
			depth--
			r.at++
		case depth > 0 && (next == ',' || next == ':'):
			r.at++
		default:
			r.scalar()
		}
		if depth == 0 {
			return
		}
	}
}

func (r *jsonReader) string() []byte {
	if !r.expect('"') {
		return nil
	}
	plain := r.plainRun()
	if r.at < len(r.text) && r.text[r.at] == '"' {
		r.at++
		return plain
	}
	return r.escapedString(plain)
}

// plainRun passes and returns the bytes up to the next quote or backslash. It looks at eight at a time.
func (r *jsonReader) plainRun() []byte {
	const ones, highBits = 0x0101010101010101, 0x8080808080808080
	text, end := r.text, r.at
	for ; end+8 <= len(text); end += 8 {
		word := binary.LittleEndian.Uint64(text[end:])
		quotes, backslashes := word^(ones*'"'), word^(ones*'\\')
		// The lowest bit that is left belongs to the first byte that is zero in either.
		if found := ((quotes-ones)&^quotes | (backslashes-ones)&^backslashes) & highBits; found != 0 {
			end += bits.TrailingZeros64(found) / 8
			break
		}
	}
	for end < len(text) && text[end] != '"' && text[end] != '\\' {
		end++
	}
	run := text[r.at:end]
	r.at = end
	return run
}

// escapedString goes on after a string's first plain run.
func (r *jsonReader) escapedString(plain []byte) []byte {
	start := len(r.unescaped)
	for ; r.at < len(r.text); plain = r.plainRun() {
		r.unescaped = append(r.unescaped, plain...)
		r.at++
		if r.text[r.at-1] == '"' {
			return r.unescaped[start:]
		}
		r.unescaped = utf8.AppendRune(r.unescaped, r.escape())
	}
	r.fail()
	return nil
}

// escape reads what follows a backslash. Half of a surrogate pair becomes U+FFFD.
func (r *jsonReader) escape() rune {
	const letters, meanings = `"\/bfnrt`, "\"\\/\b\f\n\r\t"
	if r.at < len(r.text) && r.text[r.at] != 'u' {
		if index := bytes.IndexByte([]byte(letters), r.text[r.at]); index >= 0 {
			r.at++
			return rune(meanings[index])
		}
	}
	first, valid := codeUnit(r.text[r.at:])
	if !valid {
		r.fail()
		return 0
	}
	r.at += codeUnitSize
	if !utf16.IsSurrogate(first) || r.at == len(r.text) || r.text[r.at] != '\\' {
		return first
	}
	second, _ := codeUnit(r.text[r.at+1:])
	joined := utf16.DecodeRune(first, second)
	if joined != utf8.RuneError {
		r.at += 1 + codeUnitSize
	}
	return joined
}

const codeUnitSize = len("u0000")

func codeUnit(text []byte) (unit rune, valid bool) {
	if len(text) < codeUnitSize || text[0] != 'u' {
		return 0, false
	}
	for _, digit := range text[1:codeUnitSize] {
		switch lower := digit | 0x20; {
		case digit >= '0' && digit <= '9':
			unit = unit<<4 | rune(digit-'0')
		case lower >= 'a' && lower <= 'f':
			unit = unit<<4 | rune(lower-'a'+10)
		default:
			return 0, false
		}
	}
	return unit, true
}

const hexDigits = "0123456789ABCDEF"

// appendEscaped appends text as the content of a JSON string.
func appendEscaped[T string | []byte](wire []byte, text T) []byte {
	plain := 0
	for index := range len(text) {
		b := text[index]
		if b >= ' ' && b != '"' && b != '\\' {
			continue
		}
		wire = append(wire, text[plain:index]...)
		wire = append(wire, '\\', 'u', '0', '0', hexDigits[b>>4], hexDigits[b&0xf])
		plain = index + 1
	}
	return append(wire, text[plain:]...)
}
