package filter

import "strings"

// Step explains one condition of a filter, for one message.
type Step struct {
	Depth   int    // how many AND, OR and NOT enclose it
	Text    string // the condition as written, or AND, OR or NOT
	Truth   Truth
	Reason  string // the values that it read, and any rule that decided; empty for AND, OR and NOT
	Skipped bool   // an earlier condition had settled the result; Truth is what this one would have given
}

// Explain evaluates every condition of the filter, and lists each before those inside it.
func (f *Filter) Explain(source Source) []Step {
	if f == nil {
		return nil
	}
	return f.appendSteps(nil, f.root, source, Step{})
}

func (f *Filter) appendSteps(steps []Step, n *node, source Source, step Step) []Step {
	run := evaluation{dialect: f.dialect, source: source, limit: Unlimited * unitCost}
	result := run.test(n)
	step.Truth = result.truth
	keyword, encloses := map[operator]string{and: "AND", or: "OR", not: "NOT"}[n.operator]
	if !encloses {
		step.Text = excerpt(strings.Join(strings.FieldsFunc(f.source[n.start:n.end], isLineBreak), " "))
		step.Reason = f.reason(n, source, result.reason)
		return append(steps, step)
	}
	step.Text = keyword
	steps = append(steps, step)
	inner := Step{Depth: step.Depth + 1, Skipped: step.Skipped}
	for _, operand := range n.operands {
		position := len(steps)
		steps = f.appendSteps(steps, operand, source, inner)
		truth := steps[position].Truth
		inner.Skipped = inner.Skipped || truth == Invalid || truth == decided(n.operator == or).truth
	}
	return steps
}

func isLineBreak(character rune) bool { return character == '\n' || character == '\r' }

var rules = [...]string{
	noReason:            "",
	unlikeTypes:         "values of unlike types do not compare",
	unordered:           "only numbers have an order",
	notNumber:           "a number is needed",
	notBoolean:          "a boolean is needed",
	notString:           "a string is needed",
	floatAgainstInteger: "sql92 does not compare a floating-point value with an integer literal, so write the literal as in 10.0",
	divisionByZero:      "division by zero",
	overflow:            "the result does not fit in 64 bits",
}

func (f *Filter) reason(n *node, source Source, why reason) string {
	var parts []string
	convertible := false
	for _, name := range appendNames(nil, n, map[*Name]bool{}) {
		value := source.Lookup(name)
		parts = append(parts, excerpt(name.Text)+" is "+describe(value))
		convertible = convertible || value.kind == kindString && spelled(value.text).kind != kindString
	}
	if len(parts) == 0 {
		parts = append(parts, "it reads nothing from the message")
	}
	text := strings.Join(parts, ", ")
	if why != noReason {
		text += ": " + rules[why]
	}
	if convertible && f.dialect == dialectJMS && (why == unlikeTypes || why == unordered || why == notNumber) {
		text += "; the prefix convert_string_expressions: would convert the string"
	}
	return text
}

func appendNames(names []*Name, n *node, seen map[*Name]bool) []*Name {
	if n.name != nil && !seen[n.name] {
		names, seen[n.name] = append(names, n.name), true
	}
	for _, operand := range n.operands {
		names = appendNames(names, operand, seen)
	}
	return names
}

func describe(value Value) string {
	switch value.kind {
	case kindBoolean:
		return "the boolean " + value.String()
	case kindInteger:
		return "the integer " + value.String()
	case kindFloat:
		return "the floating-point number " + value.String()
	case kindString:
		return "the string " + excerpt(value.String())
	case kindOpaque:
		return "of a type that filters cannot compare"
	default:
		return "not set"
	}
}
