//go:build interop

package console

import (
	"testing"

	. "github.com/towline-mq/towline/test/harness"
)

func TestFilterTesterExplainsEachTerm(t *testing.T) {
	t.Parallel()
	w := open(t, Start(t, ""), "", "#/filter")
	const verdict, truths = "[role=status] h2", ".steps .badge"
	w.click("start from an example")
	w.sees(".steps", "customer LIKE 'acme%'")

	w.fill("Properties", "region=EU\ntotal:int=50\nprice=cheap")
	w.fill("Filter", "total > 100 OR express = TRUE OR region = 'EU'")
	w.lists(truths, "true", "false", "unknown", "true")
	w.lists(verdict, "Match")
	w.sees(".steps", "total is the integer 50", "express is not set")

	w.fill("Filter", "sql92: price > 3")
	w.lists(truths, "error")
	w.lists(verdict, "Failed")

	// The emoji is one column, and two units of a JavaScript string.
	w.expectComplaint("status of 400")
	w.fill("Filter", "mood = '🙂' AND )")
	w.sees(alert, "column 16")
	w.lists("mark", ")")

	w.fill("Properties", "region=EU\nnonsense")
	w.sees(alert, "Line 2 of the properties")
}
