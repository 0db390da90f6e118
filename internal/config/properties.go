package config

import (
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// The keys of a properties file.
const (
	targetsProperty    = "msgsvc.router.targets"
	topicsProperty     = "msgsvc.router.topics"
	errorQueueProperty = "msgsvc.error.queue"
)

var knownProperties = []string{targetsProperty, topicsProperty, errorQueueProperty}

func isProperties(name string) bool { return strings.EqualFold(filepath.Ext(name), ".properties") }

// parseProperties reads a Java properties file, which sets only routing.
func parseProperties(name string, content []byte) (Config, error) {
	text, err := Decode(content)
	if err != nil {
		return Config{}, fmt.Errorf("%s:1: %w", name, err)
	}
	entries, err := readProperties(string(text))
	if err != nil {
		return Config{}, fmt.Errorf("%s:%w", name, err)
	}
	config := Default()
	warn := func(line int, warning string) {
		config.Warnings = append(config.Warnings, fmt.Sprintf("%s:%d: %s", name, line, warning))
	}
	for _, entry := range lastOfEachKey(entries) {
		if !slices.Contains(knownProperties, entry.key) {
			warn(entry.line, ignoring(entry.key, entry.value))
			continue
		}
		if err := config.Routing.setProperty(entry.key, entry.value); err != nil {
			return Config{}, fmt.Errorf("%s:%d: %s: %w", name, entry.line, entry.key, err)
		}
		if entry.endsInEscapedSpace {
			warn(entry.line, entry.key+` does not continue on the next line, because a space follows its last \`)
		}
		if entry.repeated {
			warn(entry.line, entry.key+" is set more than once, and only the last counts")
		}
		if entry.key == errorQueueProperty && config.Routing.ErrorQueue == "" {
			warn(entry.line, entry.key+" is empty, so messages with nowhere to go are discarded")
		}
	}
	return config, nil
}

// finalProperty is the entry that decides a key's value.
type finalProperty struct {
	property
	repeated bool
}

// lastOfEachKey keeps the keys in the order in which they first appear.
func lastOfEachKey(entries []property) (finals []finalProperty) {
	positions := map[string]int{}
	for _, entry := range entries {
		entry.key = trimmed(entry.key)
		if position, seen := positions[entry.key]; seen {
			finals[position] = finalProperty{property: entry, repeated: true}
			continue
		}
		positions[entry.key] = len(finals)
		finals = append(finals, finalProperty{property: entry})
	}
	return finals
}

func (r *Routing) setProperty(key, value string) error {
	if strings.ContainsRune(value, utf8.RuneError) {
		return errors.New(`the value is not UTF-8 text; save the file as UTF-8, or write escapes such as \u00fc`)
	}
	items, err := listItems(value)
	switch {
	case err != nil:
	case key == targetsProperty:
		err = r.addTargets(items)
	case key == topicsProperty:
		r.Topics, err = oneOrMore(pattern)(items)
	case len(items) > 1:
		err = fmt.Errorf("must name one queue, not %d", len(items))
	case len(items) == 1:
		r.ErrorQueue, err = destinationName(items[0])
	case value != "":
		err = errors.New("must name one queue, or be empty to discard the messages with nowhere to go")
	default:
		r.ErrorQueue = ""
	}
	return err
}

func (r *Routing) addTargets(addresses []any) error {
	for _, address := range addresses {
		target, err := targetAt(address)
		if err != nil {
			return err
		}
		if err := r.add(target); err != nil {
			return err
		}
	}
	return nil
}

// listItems splits at commas. It refuses what Java would silently make a part of a name.
func listItems(value string) (items []any, err error) {
	if regexp.MustCompile(`[^,\s]\s+(#|!|//)\s*[^,\s]`).MatchString(value) {
		return nil, errors.New("a comment needs a line of its own")
	}
	for item := range strings.SplitSeq(value, ",") {
		item = trimmed(item)
		if strings.ContainsAny(item, ";\"“”‘’") || strings.HasPrefix(item, "'") || strings.HasSuffix(item, "'") {
			return nil, errors.New("write a list with commas, and without quotes or semicolons")
		}
		if item != "" {
			items = append(items, item)
		}
	}
	return items, nil
}

func trimmed(text string) string {
	return strings.TrimFunc(text, func(each rune) bool { return unicode.IsSpace(each) || each == '\u200b' || each == '\ufeff' })
}

// ignoring never shows a value, nor a key that may be the start of a target on a line that was not continued.
func ignoring(key, value string) string {
	if strings.Contains(key, "@") || strings.HasPrefix(value, "//") || regexp.MustCompile(`@|^[0-9]+\s*,?\s*$`).MatchString(value) && !strings.Contains(key, ".") {
		return `this line is ignored; if it continues a list, end the line before it with \`
	}
	for _, known := range knownProperties {
		if editDistance(strings.ToLower(key[:min(len(key), 64)]), known) <= 3 {
			return fmt.Sprintf("the key %.80q is ignored; the nearest valid key is %q", key, known)
		}
	}
	return fmt.Sprintf("the key %.80q is ignored", key)
}
