package filter

// Equivalent reports whether two filters have the same dialect and the same tokens. White space and comments
// between tokens, the letter case of keywords and the order of a tag list do not count. A nil Filter is
// equivalent only to another. Equivalent filters select the same messages; the converse need not hold.
func (f *Filter) Equivalent(other *Filter) bool {
	switch {
	case f == nil || other == nil:
		return f == other
	case f.text == other.text:
		return true
	case f.dialect != other.dialect, f.dialect == dialectTag: // a tag list's text is already sorted
		return false
	}
	left, right := lexer{source: f.source}, lexer{source: other.source}
	afterOperand := false
	for {
		left.advance()
		right.advance()
		keyword := left.token.isKeyword(afterOperand)
		switch {
		case left.token.kind != right.token.kind:
			return false
		case left.token.kind == tokenEnd:
			return true
		case keyword && !right.token.is(left.token.text), !keyword && left.token.text != right.token.text:
			return false
		}
		if !left.token.is("NOT") { // in `a NOT CONTAINS 'x'` the operator still follows its operand
			afterOperand = left.token.endsOperand(keyword)
		}
	}
}

// isKeyword tells a keyword from a name, in a filter that compiles. CONTAINS, STARTSWITH and ENDSWITH are not
// reserved, but no name can follow an operand.
func (t token) isKeyword(afterOperand bool) bool {
	return t.kind == tokenWord && (afterOperand || t.isReserved())
}

func (t token) endsOperand(keyword bool) bool {
	if keyword {
		return t.is("TRUE") || t.is("FALSE") || t.is("NULL")
	}
	return t.kind != tokenSymbol || t.is(")")
}
