package openwire

import (
	"encoding/binary"
	"unicode/utf16"
	"unicode/utf8"
)

// Text is a string that is left in its frame, in UTF-8 of either form, and unchecked. Nil is null.
// It is written in the modified form.
//
// Modified UTF-8 is Java's: U+0000 takes two bytes, and a character above U+FFFF is two surrogates of three each.
type Text []byte

// MaxCharSize is the most bytes that a character takes in either form.
const MaxCharSize = 6

// plainPrefix counts the leading bytes that are ASCII and not zero, and so the same in both forms.
func plainPrefix[T ~string | ~[]byte](text T) int {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	i := 0
	for ; i+8 <= len(text); i += 8 {
		t := text[i : i+8]
		word := uint64(t[0]) | uint64(t[1])<<8 | uint64(t[2])<<16 | uint64(t[3])<<24 |
			uint64(t[4])<<32 | uint64(t[5])<<40 | uint64(t[6])<<48 | uint64(t[7])<<56
		if (word|(word-ones))&highs != 0 {
			break
		}
	}
	for i < len(text) && text[i]-1 < utf8.RuneSelf-1 {
		i++
	}
	return i
}

// AppendUTF8 appends text of either form as standard UTF-8, which is never longer. Half a surrogate pair
// becomes U+FFFD. Any other flaw is ErrText.
func AppendUTF8(dst, text []byte) ([]byte, error) {
	dst, _, err := AppendUTF8Piece(dst, text, true)
	return dst, err
}

// AppendUTF8Piece is AppendUTF8 for a text that comes in pieces. Unless the piece is the last, it may leave
// fewer than MaxCharSize bytes unused, which must start the next.
func AppendUTF8Piece(dst, text []byte, last bool) (out []byte, used int, err error) {
	copied := 0
	for used < len(text) {
		if text[used] < utf8.RuneSelf {
			used += 1 + plainPrefix(text[used+1:])
			continue
		}
		rest := text[used:]
		if !last && len(rest) < MaxCharSize {
			break
		}
		if _, size := utf8.DecodeRune(rest); size > 1 {
			used += size
			continue
		}
		char, size := decodeModified(rest)
		if size == 0 {
			return dst, used, ErrText
		}
		dst = utf8.AppendRune(append(dst, text[copied:used]...), char)
		used += size
		copied = used
	}
	return append(dst, text[copied:used]...), used, nil
}

// decodeModified reads a character that only the modified form allows. The size is 0 if there is none.
func decodeModified(text []byte) (char rune, size int) {
	if len(text) >= 2 && text[0] == 0xC0 && text[1] == 0x80 {
		return 0, 2
	}
	high := surrogateAt(text)
	if high == 0 {
		return 0, 0
	}
	char = utf16.DecodeRune(high, surrogateAt(text[3:]))
	if char == utf8.RuneError {
		return char, 3
	}
	return char, 6
}

func surrogateAt(text []byte) rune {
	if len(text) < 3 || text[0] != 0xED || text[1]&0xE0 != 0xA0 || text[2]&0xC0 != 0x80 {
		return 0
	}
	return 0xD000 | rune(text[1]&0x3F)<<6 | rune(text[2]&0x3F)
}

// ModifiedSize is the length in the modified form of valid UTF-8. The sizes of a text's pieces add up, wherever it is cut.
func ModifiedSize(text []byte) int {
	size := len(text)
	for i := plainPrefix(text); i < len(text); i++ {
		switch b := text[i]; {
		case b == 0:
			size++
		case b >= 0xF0:
			size += 2
		case b < utf8.RuneSelf:
			i += plainPrefix(text[i+1:])
		}
	}
	return size
}

// AppendModified appends text of either form in the modified one. It passes flaws on.
func AppendModified[T ~string | ~[]byte](dst []byte, text T) []byte {
	copied := 0
	for i := plainPrefix(text); i < len(text); i++ {
		switch b := text[i]; {
		case b == 0:
			dst = append(append(dst, text[copied:i]...), 0xC0, 0x80)
			copied = i + 1
		case b >= 0xF0 && i+4 <= len(text):
			char := rune(b&7)<<18 | rune(text[i+1]&0x3F)<<12 | rune(text[i+2]&0x3F)<<6 | rune(text[i+3]&0x3F)
			high, low := utf16.EncodeRune(char)
			dst = appendUnit(appendUnit(append(dst, text[copied:i]...), high), low)
			i += 3
			copied = i + 1
		case b < utf8.RuneSelf:
			i += plainPrefix(text[i+1:])
		}
	}
	return append(dst, text[copied:]...)
}

func appendUnit(dst []byte, unit rune) []byte {
	return append(dst, 0xE0|byte(unit>>12), 0x80|byte(unit>>6)&0x3F, 0x80|byte(unit)&0x3F)
}

// appendShortText appends a length of two bytes and the modified form, cut to MaxString between two characters.
func appendShortText[T ~string | ~[]byte](dst []byte, text T) []byte {
	start := len(dst) + 2
	dst = AppendModified(append(dst, 0, 0), text)
	if end := start + MaxString; len(dst) > end {
		for end > start && !utf8.RuneStart(dst[end]) {
			end--
		}
		dst = dst[:end]
	}
	binary.BigEndian.PutUint16(dst[start-2:], uint16(len(dst)-start))
	return dst
}

// IsPlain reports whether a text is ASCII without a zero, and so valid and the same in both forms.
func IsPlain(text []byte) bool { return plainPrefix(text) == len(text) }
