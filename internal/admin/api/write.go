package api

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"
	"net/http"
)

// Write answers a request with a status and a body in JSON.
func Write(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	if page, is := body.(interface{ write(io.Writer) error }); is {
		_ = page.write(w)
	} else {
		_ = json.NewEncoder(w).Encode(body)
	}
}

// write encodes one item at a time, since a thousand of them may each have a long filter.
func (p Page[T]) write(w io.Writer) error {
	items := p.Items
	p.Items = []T{}
	frame, err := json.Marshal(p)
	if err != nil {
		return err
	}
	// The items are the first field. The buffer keeps its first error.
	split := bytes.IndexByte(frame, ']')
	buffer := bufio.NewWriterSize(w, 32<<10)
	_, _ = buffer.Write(frame[:split])
	for index := range items {
		item, err := json.Marshal(&items[index])
		if err != nil {
			return err
		}
		if index > 0 {
			_ = buffer.WriteByte(',')
		}
		if _, err := buffer.Write(item); err != nil {
			return err
		}
	}
	_, _ = buffer.Write(append(frame[split:], '\n'))
	return buffer.Flush()
}
