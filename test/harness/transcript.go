package harness

import (
	"bufio"
	"os"
	"strings"
	"sync"
)

const bookmark = "\x00bookmark\x00\n"

// transcript collects what processes print. It takes a pipe and no file, so that it works for a
// process that may not write to files.
type transcript struct {
	input *os.File

	asking  sync.Mutex
	answers chan string // the text up to each bookmark
	latest  string
}

func newTranscript() (*transcript, error) {
	output, input, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	t := &transcript{input: input, answers: make(chan string)}
	go t.collect(output)
	return t, nil
}

func (t *transcript) collect(output *os.File) {
	defer close(t.answers)
	defer func() { _ = output.Close() }()
	var text strings.Builder
	for lines := bufio.NewReader(output); ; {
		line, err := lines.ReadString('\n')
		if err != nil {
			return
		}
		line, asked := strings.CutSuffix(line, bookmark)
		if text.WriteString(line); asked {
			t.answers <- text.String()
		}
	}
}

// String returns all that was printed before the call, however far the pipe's reader lags.
func (t *transcript) String() string {
	t.asking.Lock()
	defer t.asking.Unlock()
	if _, err := t.input.WriteString(bookmark); err == nil {
		t.latest = <-t.answers
	}
	return t.latest
}

func (t *transcript) close() { _ = t.input.Close() }
