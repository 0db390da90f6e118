package admin

import (
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/towline-mq/towline/internal/store"
)

// countingWriter tells a failure that can still have a status from one that cannot.
type countingWriter struct {
	io.Writer
	bytes int64
}

func (w *countingWriter) Write(data []byte) (int, error) {
	w.bytes += int64(len(data))
	return w.Writer.Write(data)
}

func downloadBackup(c *call, w http.ResponseWriter) error {
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Content-Disposition", `attachment; filename="towline.backup"`)
	if c.request.Method == http.MethodHead {
		return nil
	}
	// A backup outlasts the time that the server allows for reading a request.
	_ = http.NewResponseController(w).SetReadDeadline(time.Time{})
	paced, stop := c.pace(w)
	defer stop()
	target := &countingWriter{Writer: paced}
	err := c.Core.Backup(target)
	c.note("bytes", target.bytes)
	c.log(err)
	if err == nil {
		return nil
	}
	if target.bytes > 0 {
		// The stream ends with the cause, and a broken connection tells any HTTP client that it failed.
		_ = http.NewResponseController(w).Flush()
		panic(http.ErrAbortHandler)
	}
	w.Header().Del("Content-Disposition")
	if errors.Is(err, store.ErrBusy) {
		return fail(http.StatusConflict, "%v", err)
	}
	return err
}
