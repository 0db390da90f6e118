package broker

import (
	"strconv"
	"strings"
)

const halfPrefix = "half:"

// HalfID names a half message: a prepared transaction of one send, about which the broker asks the producers of a group.
type HalfID struct {
	Group  string
	Number uint64
}

// String returns half:GROUP:NUMBER, which is never an Xid's text.
func (h HalfID) String() string {
	return halfPrefix + h.Group + ":" + strconv.FormatUint(h.Number, 10)
}

// IsHalf reports whether a prepared transaction's name is meant as a half message's.
func IsHalf(name string) bool { return strings.HasPrefix(name, halfPrefix) }

// ParseHalfID reads what String wrote.
func ParseHalfID(text string) (HalfID, *Error) {
	rest, isHalf := strings.CutPrefix(text, halfPrefix)
	colon := strings.LastIndexByte(rest, ':')
	number, err := strconv.ParseUint(rest[colon+1:], 10, 64)
	if !isHalf || colon < 0 || err != nil {
		return HalfID{}, Refuse(Invalid, "%.100q is no half message's id: give half:GROUP:NUMBER, as towline transaction list shows it", text)
	}
	return HalfID{Group: rest[:colon], Number: number}, nil
}
