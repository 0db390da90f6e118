package transcode

import (
	"bytes"
	"io"
	"mime"
	"strings"
	"unicode/utf8"

	"github.com/towline-mq/towline/internal/message"
	"github.com/towline-mq/towline/internal/openwire"
)

// text turns a stored text into modified UTF-8, a few KiB at a time.
type text struct {
	body io.Reader
	room [message.MaxPiece]byte
	// kept is the start of a character that the last piece cut.
	kept int
}

// next appends a piece, and returns io.EOF at the end.
func (t *text) next(out []byte) ([]byte, error) {
	count, err := t.body.Read(t.room[t.kept:])
	piece := t.room[:t.kept+count]
	whole := len(piece)
	if err != io.EOF {
		whole = message.WholeCharacters(piece)
	}
	if !utf8.Valid(piece[:whole]) {
		return out, errNoForm
	}
	out = openwire.AppendModified(out, piece[:whole])
	t.kept = copy(t.room[:], piece[whole:])
	return out, err
}

// isTextual reports whether a content type says that data is text in UTF-8. Its list is Qpid JMS's.
func isTextual(contentType []byte) bool {
	if len(contentType) == 0 || string(contentType) == bytesContentType {
		return false
	}
	name, parameters, err := mime.ParseMediaType(string(contentType))
	charset := strings.ToLower(parameters["charset"])
	if err != nil || charset != "" && charset != "utf-8" && charset != "us-ascii" {
		return false
	}
	switch kind, subtype, _ := strings.Cut(name, "/"); {
	case kind != "application":
		return kind == "text"
	case strings.HasSuffix(subtype, "+xml"), strings.HasSuffix(subtype, "+json"):
		return true
	default:
		return subtype == "xml" || subtype == "xml-dtd" || subtype == "json" || subtype == "javascript" || subtype == "ecmascript"
	}
}

// readable returns a header or a name as a client can read it. A flaw would end its connection.
func readable(stored []byte) (text openwire.Text, fits bool) {
	text = mended(stored)
	return text, 2*len(text) <= openwire.MaxString || openwire.ModifiedSize(text) <= openwire.MaxString
}

// mended returns a text with U+FFFD in place of what is not UTF-8.
func mended(stored []byte) []byte {
	if utf8.Valid(stored) {
		return stored
	}
	return bytes.ToValidUTF8(stored, []byte("\uFFFD"))
}
