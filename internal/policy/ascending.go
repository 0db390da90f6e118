package policy

import "slices"

// Ascending returns the rules in the order in which they apply, the least specific first.
func (r Rules) Ascending() []Rule { return slices.Clone(r.ascending) }
