package cli

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/towline-mq/towline/internal/config"
	"github.com/towline-mq/towline/internal/filter"
)

func newFilterCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "filter EXPRESSION",
		Short: "Try a filter on given properties, and show why each term is true or not",
		Long: `Try a filter on given properties, and show why each term is true, false, unknown or an error.
No broker is needed. Give a header such as JMSPriority as a property of that name.
With - as the expression, it is read from standard input.

The first line says match, no-match or failed. The exit status is 0 for all three,
and 1 for a filter that a broker would refuse.`,
		Example: `  towline filter "region = 'eu' AND qty > 10" -p region=eu -p qty:int=20
  towline filter "sql92: gray IS NOT NULL AND gray = 'dev1'" -p gray=dev1
  towline filter "tag: TagA || TagC" -p TAGS=TagC`,
		Args: func(_ *cobra.Command, arguments []string) error {
			if len(arguments) != 1 {
				return fmt.Errorf("expected one expression, in quotes, and found %d arguments", len(arguments))
			}
			return nil
		},
	}
	given := addPropertyFlag(command.Flags())
	dialect := command.Flags().String("dialect", "jms", "dialect of an expression without a prefix: jms, sql92, tag or convert_string_expressions")
	command.RunE = func(command *cobra.Command, arguments []string) error {
		text, err := readExpression(arguments[0], command.InOrStdin())
		if err != nil {
			return err
		}
		compiled, err := filter.Compile(text, *dialect)
		if mistake, ok := errors.AsType[*filter.Error](err); ok {
			return fmt.Errorf("%w\n%s", err, pointAt(text, mistake.Column))
		} else if err != nil {
			return usageError("--dialect: %w", err)
		}
		return explainFilter(command.OutOrStdout(), compiled, filterSource(given))
	}
	return command
}

func readExpression(argument string, input io.Reader) (string, error) {
	if argument != "-" {
		return argument, nil
	}
	const limit = 2 * filter.MaxLength // room for a prefix and the space around the filter
	text, err := io.ReadAll(io.LimitReader(input, limit+1))
	if err != nil {
		return "", fmt.Errorf("read the expression: %w", err)
	}
	if len(text) > limit {
		return "", fmt.Errorf("the expression is longer than the limit of %d bytes", filter.MaxLength)
	}
	text, err = config.Decode(text)
	return string(text), err
}

// pointAt shows the text around a column, with a caret under that column.
func pointAt(text string, column int) string {
	const before, after = 50, 25
	characters := []rune(text)
	start := max(0, column-1-before)
	shown := characters[start:min(len(characters), column+after)]
	for i, character := range shown {
		if !unicode.IsPrint(character) {
			shown[i] = ' '
		}
	}
	return "  " + string(shown) + "\n  " + strings.Repeat(" ", column-1-start) + "^"
}

func filterSource(given properties) filter.Properties {
	source := filter.Properties{}
	for name, value := range given {
		source[name] = filter.ValueOf(value)
	}
	return source
}

func explainFilter(output io.Writer, compiled *filter.Filter, source filter.Source) error {
	var table strings.Builder
	columns := tabwriter.NewWriter(&table, 0, 0, 2, ' ', 0)
	for _, step := range compiled.Explain(source) {
		reason := step.Reason
		if step.Skipped {
			reason = "(not reached) " + reason
		}
		_, _ = fmt.Fprintf(columns, "  %v\t%s%s\t%s\n", step.Truth, strings.Repeat("  ", step.Depth), step.Text, reason)
	}
	_ = columns.Flush() // writing to a strings.Builder cannot fail

	var report strings.Builder
	report.WriteString(compiled.Evaluate(source).String() + "\n")
	for line := range strings.Lines(table.String()) {
		report.WriteString(strings.TrimRight(line, " \n") + "\n")
	}
	if compiled == nil {
		report.WriteString("  a blank filter selects every message\n")
	}
	_, err := io.WriteString(output, report.String())
	return err
}
