package policy

// TakesLetters reports whether name is a dead-letter or expiry queue, by
// default or by any rule.
func (r Rules) TakesLetters(name string) bool {
	named := func(settings Policy) bool { return name == settings.DeadLetterQueue || name == settings.ExpiryQueue }
	for _, rule := range r.ascending {
		var settings Policy
		rule.Apply(&settings)
		if named(settings) {
			return true
		}
	}
	return named(Default())
}
