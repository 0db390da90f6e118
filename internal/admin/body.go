package admin

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/towline-mq/towline/internal/admin/api"
	"github.com/towline-mq/towline/internal/amqp"
)

// The kinds of body.
const (
	noBody    = "none"
	textBody  = "text"
	bytesBody = "bytes"
	valueBody = "value"
)

// content reads a message's body: the payload of text and bytes, and the
// sections of any other value as they are encoded.
type content struct {
	kind     string
	sections *bufio.Reader
	blob     io.Closer // may be nil
	// left is what remains of the current section's payload.
	left int64
}

func openContent(each *stored) (*content, error) {
	if err := each.load(); err != nil {
		return nil, err
	}
	body := new(content)
	var source io.Reader = bytes.NewReader(each.wire[each.view.BodyOffset():])
	if each.Body.BlobSize() > 0 {
		blob, err := each.Body.OpenBlob()
		if err != nil {
			return nil, err
		}
		source, body.blob = io.MultiReader(source, blob), blob
	}
	body.sections = bufio.NewReader(source)
	var err error
	if body.kind, err = body.nextSection(); err != nil {
		body.close()
		return nil, err
	}
	return body, nil
}

func (c *content) close() {
	if c.blob != nil {
		_ = c.blob.Close()
	}
}

// nextSection returns the kind of what follows. It passes the framing of text and bytes, and of nothing else.
func (c *content) nextSection() (kind string, err error) {
	const longestFraming, wideSize = 80, 0x10
	framing, err := c.sections.Peek(longestFraming)
	if err != nil && !errors.Is(err, io.EOF) {
		return noBody, err
	}
	cursor := amqp.NewCursor(framing)
	descriptor, value := cursor.Descriptor(), cursor.Rest()
	switch {
	case cursor.Err() != nil || len(value) == 0 || cursor.Kind() == amqp.KindNull:
		return noBody, nil
	case descriptor == amqp.DescriptorFooter || descriptor == amqp.DescriptorSequence:
		return valueBody, nil
	case cursor.Kind() == amqp.KindString:
		kind = textBody
	case cursor.Kind() == amqp.KindBinary:
		kind = bytesBody
	default:
		return valueBody, nil
	}
	var size [4]byte
	width := 1
	if value[0]&wideSize != 0 {
		width = len(size)
	}
	copy(size[len(size)-width:], value[1:])
	c.left = int64(binary.BigEndian.Uint32(size[:]))
	_, err = c.sections.Discard(cursor.Offset() + 1 + width)
	return kind, err
}

func (c *content) Read(target []byte) (int, error) {
	if c.kind == valueBody {
		return c.sections.Read(target)
	}
	for c.left == 0 {
		if kind, err := c.nextSection(); err != nil {
			return 0, err
		} else if kind != textBody && kind != bytesBody {
			return 0, io.EOF
		}
	}
	count, err := c.sections.Read(target[:min(int64(len(target)), c.left)])
	if c.left -= int64(count); errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	return count, err
}

func preview(each *stored, size int) (api.Body, error) {
	body, err := openContent(each)
	if err != nil {
		return api.Body{Kind: noBody}, err
	}
	defer body.close()
	limit := size
	if body.kind == valueBody {
		limit = longPreview // only a whole value can be decoded
	}
	start, err := io.ReadAll(io.LimitReader(body, int64(limit)+1))
	readable := body.kind == textBody
	if body.kind == valueBody && len(start) <= limit {
		if text, ok := sectionsText(start); ok {
			start, readable = []byte(text), true
		}
	}
	shown := api.Body{Kind: body.kind, Truncated: len(start) > size}
	end := min(len(start), size)
	for shown.Truncated && end > size-utf8.UTFMax && !utf8.RuneStart(start[end]) {
		end--
	}
	if readable || isText(start[:end]) {
		shown.Preview = string(start[:end])
	} else {
		shown.Preview, shown.Hex = hex.EncodeToString(start[:min(len(start), size)]), true
	}
	return shown, err
}

func sectionsText(encoded []byte) (text string, ok bool) {
	var parts []string
	for len(encoded) > 0 {
		section, rest, err := amqp.Decode(encoded)
		if err != nil {
			return "", false
		}
		if described, _ := section.(amqp.Described); described.Code() != amqp.DescriptorFooter {
			parts = append(parts, valueText(section))
		}
		encoded = rest
	}
	return strings.Join(parts, "\n"), true
}

func isText(data []byte) bool {
	return utf8.Valid(data) && !bytes.ContainsFunc(data, func(each rune) bool { return unicode.IsControl(each) && !unicode.IsSpace(each) })
}

// downloadBody ignores the sender's content type, so that no browser renders or runs a message.
func downloadBody(c *call, w http.ResponseWriter) error {
	return c.withMessage(c.name, c.request.PathValue("id"), func(found *stored) error {
		body, err := openContent(found)
		if err != nil {
			return err
		}
		defer body.close()
		w.Header().Set("Content-Type", "application/octet-stream")
		w.Header().Set("Content-Disposition", fmt.Sprintf(`attachment; filename="message-%d.bin"`, found.Position))
		w.Header().Set("Content-Security-Policy", "sandbox; default-src 'none'")
		if c.request.Method == http.MethodHead {
			return nil
		}
		paced, stop := c.pace(w)
		defer stop()
		if _, err := io.Copy(paced, body); err != nil {
			c.server.logger.Warn("a download was cut off", "queue", c.name, "message", found.Position, "error", err)
			// Only a broken connection tells the client that it has not got everything.
			panic(http.ErrAbortHandler)
		}
		return nil
	})
}

// pacedWriter fails a write that a client does not take in time, or that the broker's end interrupts.
type pacedWriter struct {
	http.ResponseWriter
	ctx context.Context
}

// pace is for an answer that is written while the call holds on to the broker.
func (c *call) pace(w http.ResponseWriter) (paced pacedWriter, stop func()) {
	interrupted := make(chan struct{})
	cancel := context.AfterFunc(c.ctx, func() {
		_ = http.NewResponseController(w).SetWriteDeadline(time.Now())
		close(interrupted)
	})
	return pacedWriter{w, c.ctx}, func() {
		if !cancel() {
			<-interrupted
		}
	}
}

func (w pacedWriter) Write(data []byte) (int, error) {
	_ = http.NewResponseController(w.ResponseWriter).SetWriteDeadline(time.Now().Add(writeTimeout))
	if err := w.ctx.Err(); err != nil {
		return 0, err
	}
	return w.ResponseWriter.Write(data)
}
