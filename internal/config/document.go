package config

import (
	"bytes"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
)

// node is a TOML value with the line that it came from.
type node struct {
	key      string
	line     int
	value    any     // as the TOML library decodes it
	children []*node // a table's entries in file order, or a list's tables
	byKey    map[string]*node
}

// parseDocument decodes text. The library's decoder gives values but no
// positions, so a second pass with its parser lays out the lines.
func parseDocument(text []byte) (*node, error) {
	text, err := plainText(text)
	if err != nil {
		return nil, err
	}
	values := map[string]any{}
	if err := toml.Unmarshal(text, &values); err != nil {
		return nil, syntaxError(text, err)
	}
	root := &node{line: 1}
	lines := &layout{text: text, line: 1}
	var parser unstable.Parser
	parser.Reset(text)
	for table := root; parser.NextExpression(); {
		switch expression := parser.Expression(); expression.Kind {
		case unstable.Table:
			table = lines.descend(root, expression)
		case unstable.ArrayTable:
			list := lines.descend(root, expression)
			table = list.addElement(lines.line)
		default:
			lines.addEntry(table, expression)
		}
	}
	root.fill(values)
	return root, nil
}

// layout follows the parser through the text, counting lines.
type layout struct {
	text         []byte
	offset, line int
}

// descend returns the node at the expression's dotted key, creating what is missing.
func (l *layout) descend(table *node, expression *unstable.Node) *node {
	for keys := expression.Key(); keys.Next(); {
		key := keys.Node()
		l.advance(key)
		if table.byKey == nil && len(table.children) > 0 {
			table = table.children[len(table.children)-1] // a list stands for its latest table
		}
		child := table.byKey[string(key.Data)]
		if child == nil {
			child = &node{key: string(key.Data), line: l.line}
			if table.byKey == nil {
				table.byKey = map[string]*node{}
			}
			table.byKey[child.key] = child
			table.children = append(table.children, child)
		}
		table = child
	}
	return table
}

func (l *layout) advance(to *unstable.Node) {
	if offset := int(to.Raw.Offset); offset > l.offset {
		l.line += bytes.Count(l.text[l.offset:offset], []byte("\n"))
		l.offset = offset
	}
}

func (l *layout) addEntry(table *node, keyValue *unstable.Node) {
	l.addValue(l.descend(table, keyValue), keyValue.Value())
}

func (l *layout) addValue(target *node, value *unstable.Node) {
	for children := value.Children(); children.Next(); {
		child := children.Node()
		if value.Kind == unstable.InlineTable {
			l.addEntry(target, child)
			continue
		}
		l.advance(child)
		l.addValue(target.addElement(l.line), child)
	}
}

func (n *node) addElement(line int) *node {
	element := &node{line: line}
	n.children = append(n.children, element)
	return element
}

func (n *node) fill(value any) {
	n.value = value
	for index, child := range n.children {
		switch container := value.(type) {
		case map[string]any:
			child.fill(container[child.key])
		case []any:
			if index < len(container) {
				child.fill(container[index])
			}
		}
	}
}

// syntaxError adds to the library's message the likely cause, for the slips
// that people make most.
func syntaxError(text []byte, err error) error {
	message := strings.TrimPrefix(err.Error(), "toml: ")
	decodeError, ok := errors.AsType[*toml.DecodeError](err)
	if !ok {
		return errorAt(1, "not valid TOML: %s", message)
	}
	number, _ := decodeError.Position()
	if lines := slices.Collect(bytes.Lines(text)); number >= 1 && number <= len(lines) {
		// The library's message can quote a value.
		if regexp.MustCompile(`(?i)password|secret|://.*@`).Match(lines[number-1]) {
			message = "the line may hold a secret, so no more is said"
		}
		if hint := syntaxHint(strings.TrimRight(string(lines[number-1]), " \t\n")); hint != "" {
			return errorAt(number, "not valid TOML: %s (%s)", hint, message)
		}
	}
	return errorAt(number, "not valid TOML: %s", message)
}

func syntaxHint(line string) string {
	hints := []struct{ pattern, hint string }{
		{`^[^#]*[“”‘’„]`, "write straight quotes in place of curly ones"},
		{`^[^#]*[\x{a0}\x{200b}\x{202f}\x{3000}\x{feff}]`, "the line holds an invisible character, such as a non-breaking space; type it again"},
		{`=\s*"[^"]*\\`, `a backslash inside double quotes starts an escape; put a Windows path in single quotes, as in 'C:\towline'`},
		{`=\s*(True|TRUE|False|FALSE)\b`, "write true or false in lower case"},
		{`^\s*(;|//)`, "a comment starts with #"},
		{"^\\s*```", "remove this Markdown fence"},
		{`^\s*[\w.-]+\s*:`, "write key = value"},
		{`=\s*[0-9]+(,[0-9]+)+\s*(#|$)`, "write a number without commas, and a fraction with a point"},
		{`^[^#\[{]*=[^#\[{]*[,;]$`, "nothing but a comment may follow a value"},
		{`^[^#"']*=\s*(true|false|[-+]?[0-9_]+(\.[0-9]+)?)\s*(#|$)`, ""},
		{`^[^#"']*=\s*[^\s"'\[{#]`, `text, sizes, durations and addresses go in quotes, as in "1GiB"`},
	}
	for _, candidate := range hints {
		if regexp.MustCompile(candidate.pattern).MatchString(line) {
			return candidate.hint
		}
	}
	return ""
}
