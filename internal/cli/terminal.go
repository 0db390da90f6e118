package cli

import (
	"errors"
	"io"
	"os"
	"time"
	"unicode/utf8"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

// progressThreshold keeps the bar away from bodies that pass in an instant.
const progressThreshold = 1 << 20

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// progress draws a bar for the bytes read through it.
type progress struct {
	io.Reader
	terminal io.Writer // nil draws nothing
	label    string
	total    int64 // -1 if unknown
	seen     int64
	bar      *progressbar.ProgressBar
}

func newProgress(body io.Reader, stderr io.Writer, label string, total int64) *progress {
	meter := &progress{Reader: body, label: printable(label), total: total}
	if isTerminal(stderr) {
		meter.terminal = stderr
	}
	return meter
}

func (p *progress) Read(buffer []byte) (int, error) {
	count, err := p.Reader.Read(buffer)
	p.seen += int64(count)
	if p.bar == nil && p.terminal != nil && p.seen >= progressThreshold {
		p.bar = progressbar.NewOptions64(p.total,
			progressbar.OptionSetWriter(p.terminal),
			progressbar.OptionSetDescription(p.label),
			progressbar.OptionShowBytes(true),
			progressbar.OptionShowCount(),
			progressbar.OptionUseIECUnits(true),
			progressbar.OptionThrottle(100*time.Millisecond),
			progressbar.OptionSetSpinnerChangeInterval(0),
			progressbar.OptionClearOnFinish(),
		)
	}
	if p.bar != nil {
		_ = p.bar.Set64(p.seen)
	}
	return count, err
}

// clear takes the bar off the screen.
func (p *progress) clear() {
	if p.bar != nil {
		_ = p.bar.Clear()
	}
}

// copyText copies in pieces that split no character, passing each through escape.
func copyText(out io.Writer, in io.Reader, buffer []byte, escape func(string) string) error {
	for held := 0; ; {
		count, err := in.Read(buffer[held:])
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		filled := held + count
		whole := filled
		for start := filled - 1; err == nil && start >= max(0, filled-utf8.UTFMax+1); start-- {
			if utf8.RuneStart(buffer[start]) {
				if !utf8.FullRune(buffer[start:filled]) {
					whole = start
				}
				break
			}
		}
		if _, writeErr := io.WriteString(out, escape(string(buffer[:whole]))); writeErr != nil || err != nil {
			return writeErr
		}
		held = copy(buffer, buffer[whole:filled])
	}
}
