package config

import (
	"bytes"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/magiconair/properties"
)

// The keys of a properties file.
const (
	targetsProperty    = "msgsvc.router.targets"
	topicsProperty     = "msgsvc.router.topics"
	errorQueueProperty = "msgsvc.error.queue"
)

func isProperties(name string) bool { return strings.EqualFold(filepath.Ext(name), ".properties") }

// parseProperties reads a Java properties file, which sets only routing.
func parseProperties(name string, content []byte) (Config, error) {
	config := Default()
	content, err := plainText(fromLatin1(content))
	if err != nil {
		return Config{}, fmt.Errorf("%s:%w", name, err)
	}
	// Java takes a backslash before trailing spaces for an escape, which nobody means in a list.
	content = regexp.MustCompile(`(?m)([^\\]\\)[ \t]+$`).ReplaceAll(content, []byte("$1"))
	read, err := (&properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}).LoadBytes(append(content, "\n\n"...))
	if err != nil {
		return Config{}, fmt.Errorf("%s: not a valid properties file: %s", name, strings.TrimPrefix(err.Error(), "properties: "))
	}
	for _, key := range read.Keys() {
		value, _ := read.Get(key)
		key = trimmed(key)
		lines := linesOfProperty(content, key)
		known, err := config.Routing.setProperty(key, value)
		switch {
		case err != nil:
			return Config{}, fmt.Errorf("%s:%d: %s: %w", name, lines[len(lines)-1], key, err)
		case !known:
			config.Warnings = append(config.Warnings, fmt.Sprintf("%s:%d: %s", name, lines[0], ignoring(key, value)))
		case len(lines) > 1:
			config.Warnings = append(config.Warnings, fmt.Sprintf("%s:%d: %s is set more than once, and only the last counts", name, lines[len(lines)-1], key))
		}
	}
	if config.Routing.ErrorQueue == "" {
		config.Warnings = append(config.Warnings, fmt.Sprintf("%s leaves %s empty, so messages with nowhere to go are discarded", name, errorQueueProperty))
	}
	return config, nil
}

// fromLatin1 converts a file in Java's traditional encoding, and leaves Unicode as it is.
func fromLatin1(content []byte) []byte {
	if utf8.Valid(content) || utf16Order(content) != nil {
		return content
	}
	var converted []byte
	for _, each := range bytes.TrimPrefix(content, []byte("\ufeff")) {
		converted = utf8.AppendRune(converted, rune(each))
	}
	return converted
}

func (r *Routing) setProperty(key, value string) (known bool, err error) {
	switch key {
	case targetsProperty, topicsProperty, errorQueueProperty:
	default:
		return false, nil
	}
	items, err := listItems(value)
	switch {
	case err != nil:
	case key == targetsProperty:
		for _, item := range items {
			target, err := targetAt(item)
			if err == nil {
				err = r.add(target)
			}
			if err != nil {
				return true, err
			}
		}
	case key == topicsProperty:
		r.Topics, err = oneOrMore(pattern)(items)
	case len(items) > 1:
		err = fmt.Errorf("must name one queue, not %d", len(items))
	case len(items) == 1:
		r.ErrorQueue, err = destinationName(items[0])
	case strings.TrimSpace(value) != "":
		err = errors.New("must name one queue, or be empty to discard the messages with nowhere to go")
	default:
		r.ErrorQueue = ""
	}
	return true, err
}

// listItems splits at commas. It refuses what Java would silently make a part of a name.
func listItems(value string) (items []any, err error) {
	if regexp.MustCompile(`[^,\s]\s+(#|!|//)\s*[^,\s]`).MatchString(value) {
		return nil, errors.New("a comment needs a line of its own")
	}
	for item := range strings.SplitSeq(value, ",") {
		if item = trimmed(item); strings.ContainsAny(item, ";\"“”‘’") || strings.HasPrefix(item, "'") || strings.HasSuffix(item, "'") {
			return nil, errors.New("write a list with commas, and without quotes or semicolons")
		} else if item != "" {
			items = append(items, item)
		}
	}
	return items, nil
}

func trimmed(text string) string {
	return strings.TrimFunc(text, func(each rune) bool { return unicode.IsSpace(each) || each == '\u200b' || each == '\ufeff' })
}

// linesOfProperty returns the lines that set a key, or 1 if it is written with escapes.
func linesOfProperty(content []byte, key string) (lines []int) {
	number := 0
	for line := range bytes.Lines(content) {
		number++
		if rest, found := strings.CutPrefix(trimmed(string(line)), key); found && strings.IndexAny(rest+"=", "=: \t\u00a0") == 0 {
			lines = append(lines, number)
		}
	}
	if lines == nil {
		return []int{1}
	}
	return lines
}

// ignoring never shows a value, nor a key that may be the start of a target on a line that was not continued.
func ignoring(key, value string) string {
	if strings.Contains(key, "@") || strings.HasPrefix(value, "//") || regexp.MustCompile(`@|^[0-9]+\s*,?\s*$`).MatchString(value) && !strings.Contains(key, ".") {
		return `this line is ignored; if it continues a list, end the line before it with \`
	}
	for _, known := range []string{targetsProperty, topicsProperty, errorQueueProperty} {
		if editDistance(strings.ToLower(key[:min(len(key), 64)]), known) <= 3 {
			return fmt.Sprintf("the key %.80q is ignored; the nearest valid key is %q", key, known)
		}
	}
	return fmt.Sprintf("the key %.80q is ignored", key)
}
