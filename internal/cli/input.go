package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"

	"github.com/towline-mq/towline/client"
)

const (
	maxLineLength  = 16 << 20
	copyBufferSize = 256 << 10
)

// sendInput yields the bodies that towline send was given.
type sendInput struct {
	texts       []string
	files       []string // "-" is standard input
	text, lines bool
	rounds      int
	stdin       io.Reader
	stderr      io.Writer
}

func (in *sendInput) prepare(command *cobra.Command, texts []string) {
	in.texts, in.stdin, in.stderr = texts, command.InOrStdin(), command.ErrOrStderr()
	if len(in.texts)+len(in.files) == 0 {
		in.files = []string{"-"}
	}
}

// checkFiles finds a mistyped name before any message is sent.
func (in *sendInput) checkFiles() error {
	for _, name := range in.files {
		if name == "-" {
			continue
		}
		info, err := os.Stat(name)
		switch {
		case err != nil:
			return fileError("read", name, err)
		case info.IsDir():
			return fmt.Errorf("cannot read %s: it is a directory", name)
		case in.rounds > 1 && !info.Mode().IsRegular():
			return usageError("--count cannot repeat %s, which is not a regular file", name)
		}
	}
	return nil
}

// fileError names the file once, and as the user wrote it.
func fileError(verb, name string, err error) error {
	if pathError, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathError.Err
	}
	return fmt.Errorf("cannot %s %s: %w", verb, name, err)
}

func (in *sendInput) each(ctx context.Context, send func(body any) error) error {
	for range in.rounds {
		for _, text := range in.texts {
			if err := send(text); err != nil {
				return err
			}
		}
		for _, name := range in.files {
			if err := in.sendFile(ctx, name, send); err != nil {
				return err
			}
		}
	}
	return nil
}

func (in *sendInput) sendFile(ctx context.Context, name string, send func(body any) error) error {
	source := in.stdin
	if name == "-" {
		name = "standard input"
		if isTerminal(source) {
			_, _ = fmt.Fprintln(in.stderr, "Reading standard input; end it with Ctrl-D.")
		}
	} else {
		file, err := os.Open(name)
		if err != nil {
			return fileError("read", name, err)
		}
		defer func() { _ = file.Close() }()
		source = file
	}
	length := remainingLength(source)
	if length < 0 {
		pipe := interruptible(ctx, source)
		defer func() { _ = pipe.Close() }()
		source = pipe
	}
	if in.lines {
		return sendLines(source, name, send)
	}
	meter := newProgress(source, in.stderr, name, length)
	defer meter.clear()
	var body io.Reader = meter
	if file, seeks := source.(io.Seeker); seeks && length >= 0 && length == int64(int(length)) {
		body = measured{meter, file}
	}
	if in.text {
		body = client.Text{Reader: body}
	}
	if err := send(body); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

// measured tells the client a file's length, which spares it a temporary copy.
type measured struct {
	*progress
	file io.Seeker
}

func (m measured) Len() int { return int(m.total - m.seen) }

// Seek lets the client send the file again after a failover.
func (m measured) Seek(offset int64, whence int) (int64, error) {
	from, _ := m.file.Seek(0, io.SeekCurrent)
	to, err := m.file.Seek(offset, whence)
	if err == nil {
		m.seen += to - from
	}
	return to, err
}

// remainingLength returns the unread length of a regular file, and -1 for any other source.
func remainingLength(source io.Reader) int64 {
	file, ok := source.(*os.File)
	if !ok {
		return -1
	}
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return -1
	}
	offset, err := file.Seek(0, io.SeekCurrent)
	if err != nil || offset >= info.Size() {
		return -1
	}
	return info.Size() - offset
}

// interruptible returns a reader of source that fails when ctx ends, even
// while source, a quiet pipe or a terminal, is blocked.
func interruptible(ctx context.Context, source io.Reader) io.ReadCloser {
	reader, writer := io.Pipe()
	stop := context.AfterFunc(ctx, func() { writer.CloseWithError(context.Cause(ctx)) })
	go func() {
		defer stop()
		_, err := io.CopyBuffer(writer, struct{ io.Reader }{source}, make([]byte, copyBufferSize))
		writer.CloseWithError(err)
	}()
	return reader
}

func sendLines(source io.Reader, name string, send func(body any) error) error {
	lines := bufio.NewScanner(source)
	lines.Buffer(nil, maxLineLength)
	number := 1
	// After a failed read the scanner still yields the unfinished line, which must not be sent.
	for ; lines.Scan() && lines.Err() == nil; number++ {
		line := lines.Text()
		if !utf8.ValidString(line) {
			return fmt.Errorf("line %d of %s is not UTF-8 text", number, name)
		}
		if number == 1 {
			// A decoder of the whole stream would hold back a short first line, until it had three bytes.
			line, _ = unicode.UTF8BOM.NewDecoder().String(line) // valid text always decodes
		}
		if err := send(line); err != nil {
			return err
		}
	}
	switch err := lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return fmt.Errorf("line %d of %s is longer than %d MiB", number, name, maxLineLength>>20)
	case err != nil:
		return fileError("read", name, err)
	}
	return nil
}
