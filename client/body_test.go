package client

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/towline-mq/towline/internal/amqp"
)

func randomBytes(size int) []byte {
	body := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(body)
	return body
}

// unmeasured hides a reader's length, as a pipe does.
func unmeasured(body []byte) io.Reader { return iotest.HalfReader(bytes.NewReader(body)) }

func encodeStream(t *testing.T, stream *bodyStream, spoolDirectory string) ([]byte, error) {
	t.Helper()
	defer stream.close()
	if err := stream.measure(t.Context(), spoolDirectory); err != nil {
		return nil, err
	}
	var encoded []byte
	for last := false; !last; {
		var err error
		if encoded, last, err = stream.appendPiece(encoded); err != nil {
			return nil, err
		}
	}
	return encoded, nil
}

func sectionsOf(t *testing.T, encoded []byte) (sections [][]byte) {
	t.Helper()
	cursor := amqp.NewCursor(encoded)
	for cursor.More() {
		cursor.Descriptor()
		sections = append(sections, cursor.Bytes())
	}
	if cursor.Err() != nil {
		t.Fatal(cursor.Err())
	}
	return sections
}

func TestBodyIsOneSectionUpToTheLimit(t *testing.T) {
	const limit = 3*pieceSize - 1
	for _, size := range []int{0, 1, pieceSize - 1, pieceSize, pieceSize + 1, limit, limit + 1, limit + 2, 7 * pieceSize, 7*pieceSize + 5} {
		body, spool := randomBytes(size), t.TempDir()
		for _, source := range []io.Reader{bytes.NewReader(body), unmeasured(body)} {
			encoded, err := encodeStream(t, &bodyStream{source: source, sectionLimit: limit}, spool)
			if err != nil {
				t.Fatalf("%d bytes from %T: %v", size, source, err)
			}
			sections := sectionsOf(t, encoded)
			if !bytes.Equal(slices.Concat(sections...), body) || (len(sections) == 1) != (size <= limit) {
				t.Errorf("%d bytes from %T: %d sections of %d bytes", size, source, len(sections), len(slices.Concat(sections...)))
			}
		}
		if left, _ := os.ReadDir(spool); len(left) > 0 {
			t.Errorf("%d bytes left %s behind", size, left[0].Name())
		}
	}
}

func TestFileIsSentFromItsOffsetWithoutSpooling(t *testing.T) {
	body, path := randomBytes(3*pieceSize), filepath.Join(t.TempDir(), "body")
	if err := os.WriteFile(path, body, 0o600); err != nil {
		t.Fatal(err)
	}
	file, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = file.Close() }()
	if _, err := file.Seek(10, io.SeekStart); err != nil {
		t.Fatal(err)
	}
	encoded, err := encodeStream(t, &bodyStream{source: file, sectionLimit: maxSection}, filepath.Join(path, "no spool here"))
	if err != nil || !bytes.Equal(sectionsOf(t, encoded)[0], body[10:]) {
		t.Errorf("the body differs: %v", err)
	}
}

// claimed is a reader that states a length, rightly or not.
type claimed struct {
	io.Reader
	length int
}

func (c claimed) Len() int { return c.length }

func TestSourceThatFailsOrChangesIsAnError(t *testing.T) {
	body := randomBytes(3 * pieceSize)
	cut := func(size int) io.Reader {
		return io.MultiReader(bytes.NewReader(body[:size]), iotest.ErrReader(io.ErrUnexpectedEOF))
	}
	for name, source := range map[string]io.Reader{
		"shrank":             claimed{bytes.NewReader(body), len(body) + 1},
		"grew":               claimed{bytes.NewReader(body), len(body) - 1},
		"cut early":          cut(5),
		"cut while spooling": cut(pieceSize + 5),
		"cut past the limit": cut(3 * pieceSize),
	} {
		_, err := encodeStream(t, &bodyStream{source: source, sectionLimit: 2*pieceSize - 1}, t.TempDir())
		if err == nil || !strings.Contains(err.Error(), "cannot read the body") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestStreamedTextMustBeUTF8(t *testing.T) {
	for shift := range 5 {
		start := strings.Repeat("a", pieceSize-shift)
		for ending, valid := range map[string]bool{"😀é": true, "\xf0\x9f\x98": false, "\xf0\x9fab": false, "é\x80": false} {
			stream := &bodyStream{source: strings.NewReader(start + ending), text: true, sectionLimit: maxSection}
			if _, err := encodeStream(t, stream, t.TempDir()); valid && err != nil || !valid && !errors.Is(err, amqp.ErrText) {
				t.Errorf("%q at %d from the end of a piece: got %v", ending, shift, err)
			}
		}
	}
}

func TestTextCannotOutgrowOneSection(t *testing.T) {
	stream := &bodyStream{source: unmeasured(make([]byte, 3*pieceSize)), text: true, sectionLimit: 2 * pieceSize}
	if _, err := encodeStream(t, stream, t.TempDir()); err == nil || !strings.Contains(err.Error(), "send it as bytes") {
		t.Errorf("got %v", err)
	}
}
