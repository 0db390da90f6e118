// Package seed makes a package's property tests draw the same cases in every run.
package seed

import (
	"flag"

	_ "pgregory.net/rapid" // registers the flags
)

// Properties fixes rapid's seed. TestMain calls it before the flags are parsed,
// so that -rapid.seed still explores.
func Properties() {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
}
