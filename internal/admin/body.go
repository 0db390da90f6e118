package admin

import (
	"bytes"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/towline-mq/towline/internal/admin/api"
	"github.com/towline-mq/towline/internal/message"
)

// The kinds of body.
const (
	noBody    = "none"
	textBody  = "text"
	bytesBody = "bytes"
	valueBody = "value"
)

var bodyKinds = [...]string{message.NoBody: noBody, message.TextBody: textBody, message.BytesBody: bytesBody, message.JSONBody: valueBody}

// openBody opens a message's content, in which any value but text and bytes is JSON.
func openBody(each *stored) (*message.Body, error) {
	if err := each.load(); err != nil {
		return nil, err
	}
	open := func() (message.BlobReader, error) { return each.Body.OpenBlob() }
	return message.OpenBody(&each.view, message.Blob{Size: each.Body.BlobSize(), Open: open})
}

// openSections opens a loaded message's body as it is encoded.
func openSections(each *stored) (io.ReadCloser, error) {
	inMemory := bytes.NewReader(each.wire[each.view.BodyOffset():])
	if each.Body.BlobSize() == 0 {
		return io.NopCloser(inMemory), nil
	}
	blob, err := each.Body.OpenBlob()
	if err != nil {
		return nil, err
	}
	return struct {
		io.Reader
		io.Closer
	}{io.MultiReader(inMemory, blob), blob}, nil
}

// openDownload opens the content of text and bytes, and the encoding of any other body, since JSON would lose its types.
func openDownload(each *stored) (io.ReadCloser, error) {
	body, err := openBody(each)
	switch {
	case hasMalformedBody(each, err):
		return openSections(each)
	case err != nil:
		return nil, err
	case body.Kind == message.JSONBody:
		_ = body.Close()
		return openSections(each)
	default:
		return body, nil
	}
}

// hasMalformedBody tells a body that its sender encoded wrongly, which can still be shown, from damage.
func hasMalformedBody(each *stored, err error) bool {
	return errors.Is(err, message.ErrMalformed) && each.load() == nil
}

func preview(each *stored, size int) (api.Body, error) {
	body, err := openBody(each)
	shown := api.Body{Kind: noBody}
	if err == nil {
		readable := body.Kind == message.TextBody || body.Kind == message.JSONBody
		shown, err = previewOf(body, bodyKinds[body.Kind], readable, size)
	}
	if !hasMalformedBody(each, err) {
		return shown, err
	}
	sections, err := openSections(each)
	if err != nil {
		return shown, err
	}
	return previewOf(sections, valueBody, false, size)
}

// previewOf closes content. Unless that is known to be readable, it is shown as text only if it looks like text.
func previewOf(content io.ReadCloser, kind string, readable bool, size int) (api.Body, error) {
	defer content.Close()
	start, err := io.ReadAll(io.LimitReader(content, int64(size)+1))
	shown := api.Body{Kind: kind, Truncated: len(start) > size}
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

func isText(data []byte) bool {
	return utf8.Valid(data) && !bytes.ContainsFunc(data, func(each rune) bool { return unicode.IsControl(each) && !unicode.IsSpace(each) })
}

func downloadBody(c *call, w http.ResponseWriter) error {
	return c.withMessage(c.name, c.request.PathValue("id"), func(found *stored) error { return c.download(w, found) })
}

// download ignores the sender's content type, so that no browser renders or runs a message.
func (c *call) download(w http.ResponseWriter, found *stored) error {
	body, err := openDownload(found)
	if err != nil {
		return err
	}
	defer body.Close()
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
