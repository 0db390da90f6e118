package broker

import (
	"encoding/hex"
	"strconv"
	"strings"
)

// MaxXidPart is the most bytes that XA allows in either part of an Xid.
const MaxXidPart = 64

// Xid names a branch of a distributed transaction. Global and Branch hold any bytes.
type Xid struct {
	Format         int32
	Global, Branch string
}

// String returns FORMAT:GLOBAL:BRANCH, with the parts in hexadecimal. The format is unsigned, so that
// the text never looks like a command's flag.
func (x Xid) String() string {
	text := make([]byte, 0, 12+4*MaxXidPart)
	text = strconv.AppendUint(text, uint64(uint32(x.Format)), 10)
	text = hex.AppendEncode(append(text, ':'), []byte(x.Global))
	text = hex.AppendEncode(append(text, ':'), []byte(x.Branch))
	return string(text)
}

// Check refuses an Xid whose parts are too long.
func (x Xid) Check() *Error {
	if longest := max(len(x.Global), len(x.Branch)); longest > MaxXidPart {
		return Refuse(Invalid, "a part of the transaction's id has %d bytes, and XA allows %d", longest, MaxXidPart)
	}
	return nil
}

// ParseXid reads what String wrote.
func ParseXid(text string) (Xid, *Error) {
	formatText, rest, _ := strings.Cut(text, ":")
	globalText, branchText, complete := strings.Cut(rest, ":")
	format, formatErr := strconv.ParseUint(formatText, 10, 32)
	global, globalErr := hex.DecodeString(globalText)
	branch, branchErr := hex.DecodeString(branchText)
	if !complete || formatErr != nil || globalErr != nil || branchErr != nil {
		return Xid{}, Refuse(Invalid, "%.100q is no transaction id: give FORMAT:GLOBAL:BRANCH, as towline transaction list shows it", text)
	}
	parsed := Xid{int32(uint32(format)), string(global), string(branch)}
	return parsed, parsed.Check()
}
