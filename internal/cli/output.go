package cli

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/towline-mq/towline/client"
)

// output writes received messages to standard output, to files, or both: with
// files and JSON, the headers go to standard output.
type output struct {
	stdout     *bufio.Writer
	stdoutFile *os.File // set if standard output is a regular file, which can be synced
	terminal   bool
	stderr     io.Writer
	files      *bodyFiles
	json       bool
	buffer     []byte
}

func newOutput(command *cobra.Command, path string, single, asJSON bool) (*output, error) {
	stdout := command.OutOrStdout()
	out := &output{
		stdout:   bufio.NewWriterSize(stdout, 64<<10),
		terminal: isTerminal(stdout),
		stderr:   command.ErrOrStderr(),
		json:     asJSON,
		buffer:   make([]byte, copyBufferSize),
	}
	if file, ok := stdout.(*os.File); ok {
		if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
			out.stdoutFile = file
		}
	}
	var err error
	if path != "" && path != "-" {
		out.files, err = newBodyFiles(path, single)
	}
	return out, err
}

func (o *output) write(delivery *client.Delivery) error {
	body, streamed := delivery.Body.(io.Reader)
	_, text := body.(client.Text)
	if !streamed {
		// A map, a list or a number has no bytes of its own, so it is written as JSON.
		var encoded []byte
		if delivery.Body != nil {
			var err error
			if encoded, err = json.Marshal(jsonValue(delivery.Body)); err != nil {
				return err
			}
		}
		body, text = bytes.NewReader(encoded), true
	}
	if o.files != nil || !o.terminal {
		meter := newProgress(body, o.stderr, "receiving", -1)
		defer meter.clear()
		body = meter
	}
	switch {
	case o.files != nil:
		path, err := o.files.write(body, o.buffer)
		if err != nil || !o.json {
			return err
		}
		return o.writeRecord(delivery, path, nil, false)
	case o.json && streamed:
		return o.writeRecord(delivery, "", body, text)
	case o.json:
		return o.writeRecord(delivery, "", nil, false)
	}
	return o.writeBody(body, text)
}

// writeBody ends text with a newline, and leaves bytes exactly as they are
// unless a terminal would obey them.
func (o *output) writeBody(body io.Reader, text bool) error {
	var err error
	if o.terminal {
		err = copyText(o.stdout, body, o.buffer, printable)
	} else {
		_, err = io.CopyBuffer(struct{ io.Writer }{o.stdout}, body, o.buffer)
	}
	if err == nil && (text || o.terminal) {
		err = o.stdout.WriteByte('\n')
	}
	return err
}

// sync makes everything written so far safe to acknowledge.
func (o *output) sync() error {
	err := o.stdout.Flush()
	if err == nil && o.stdoutFile != nil {
		err = o.stdoutFile.Sync()
	}
	if err != nil {
		return fileError("write", "standard output", err)
	}
	if o.files != nil {
		return o.files.sync()
	}
	return nil
}
