package cli

import (
	"cmp"
	"fmt"
	"io"
	"net/url"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"
	"unicode/utf16"

	"github.com/spf13/cobra"
)

// cell escapes all that is not plainly visible, so that users' text can neither
// drive the terminal nor forge a row.
func cell(text string) string {
	return escapeUnseen(text, func(character rune) string { return strings.Trim(strconv.QuoteRune(character), "'") })
}

func escapeUnseen(text string, escape func(rune) string) string {
	var out strings.Builder
	for _, character := range text {
		if unicode.IsGraphic(character) {
			out.WriteRune(character)
		} else {
			out.WriteString(escape(character))
		}
	}
	return out.String()
}

// table is rows of cells for people.
type table [][]string

func (t *table) add(cells ...any) {
	row := make([]string, len(cells))
	for index, each := range cells {
		row[index] = cmp.Or(cell(fmt.Sprint(each)), "-")
	}
	*t = append(*t, row)
}

// field adds a labelled row, unless its value is empty.
func (t *table) field(label string, value any) {
	if fmt.Sprint(value) != "" {
		t.add(label+":", value)
	}
}

func (t table) String() string {
	var text strings.Builder
	columns := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, row := range t {
		_, _ = fmt.Fprintln(columns, strings.Join(row, "\t"))
	}
	_ = columns.Flush() // writing to a strings.Builder cannot fail
	return text.String()
}

// print writes the answer as JSON, or else the text for people.
func (o *operator) print(answer any, text string) (err error) {
	if o.json {
		if text, err = jsonLine(answer); err != nil {
			return err
		}
	}
	_, err = io.WriteString(o.OutOrStdout(), text)
	return err
}

// say is print with one sentence.
func (o *operator) say(answer any, format string, arguments ...any) error {
	return o.print(answer, cell(fmt.Sprintf(format, arguments...))+"\n")
}

func jsonLine(value any) (string, error) {
	text, err := encodeJSON(value)
	return escapeUnseen(text, func(character rune) (escaped string) {
		for _, unit := range utf16.AppendRune(nil, character) {
			escaped += fmt.Sprintf(`\u%04x`, unit)
		}
		return escaped
	}) + "\n", err
}

// listing is the flags of a command that prints a list.
type listing struct {
	limit  uint
	search string
}

func (l *listing) addFlags(command *cobra.Command, limit uint, search string) {
	command.Flags().UintVarP(&l.limit, "limit", "n", limit, "print at most `N` items; 0 is all")
	if search != "" {
		command.Flags().StringVar(&l.search, "search", "", search)
	}
}

// printList prints a row, or a line of JSON, for each item of a list.
func printList[T any](o *operator, asked *listing, path string, query url.Values, heading string, row func(T) []any) error {
	if asked.search != "" {
		query.Set("search", asked.search)
	}
	items, more, err := gather[T](o, path, query, int(min(asked.limit, 1<<30)))
	if err != nil {
		return err
	}
	if more {
		defer fmt.Fprintln(o.ErrOrStderr(), "There may be more; --limit 0 prints all.")
	}
	return printItems(o, items, heading, row)
}

func printItems[T any](o *operator, items []T, heading string, row func(T) []any) error {
	rows := table{strings.Fields(heading)}
	for _, each := range items {
		if !o.json {
			rows.add(row(each)...)
		} else if err := o.print(each, ""); err != nil {
			return err
		}
	}
	if o.json {
		return nil
	}
	return o.print(nil, rows.String())
}

func sizeText(bytes int64) string {
	size, units := float64(bytes), "KMGTPE"
	if bytes < 1<<10 {
		return fmt.Sprintf("%d B", bytes)
	}
	for size /= 1 << 10; size >= 1<<10; size /= 1 << 10 {
		units = units[1:]
	}
	return fmt.Sprintf("%.1f %ciB", size, units[0])
}

func spanText(seconds int64) string {
	const day = 24 * 60 * 60
	if seconds >= 2*day {
		return fmt.Sprintf("%dd%dh", seconds/day, seconds%day/3600)
	}
	return (time.Duration(max(seconds, 0)) * time.Second).String()
}

// ageText is empty for the zero time.
func ageText(moment time.Time) string {
	if moment.IsZero() {
		return ""
	}
	return spanText(time.Now().Unix() - moment.Unix())
}

// momentText is empty for the zero time.
func momentText(moment time.Time) string {
	if moment.IsZero() {
		return ""
	}
	stamp := moment.UTC().Format(time.RFC3339)
	if ahead := moment.Unix() - time.Now().Unix(); ahead > 0 {
		return stamp + " (in " + spanText(ahead) + ")"
	}
	return stamp + " (" + ageText(moment) + " ago)"
}

func textIf(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}

func shortened(text string, limit int) string {
	if characters := []rune(text); len(characters) > limit {
		return string(characters[:limit]) + "..."
	}
	return text
}

func counted[N int | int64](count N, noun string) string {
	return fmt.Sprintf("%d %s%s", count, noun, textIf(count != 1, "s"))
}
