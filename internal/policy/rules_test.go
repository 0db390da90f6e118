package policy

import "testing"

func TestNoRulesGiveTheDefaults(t *testing.T) {
	if got := (Rules{}).For("orders"); got != Default() {
		t.Errorf("got %+v", got)
	}
}

func TestMostSpecificRuleWinsInAnyOrder(t *testing.T) {
	named := func(match string) Rule {
		return Rule{Match: match, Apply: func(settings *Policy) { settings.DeadLetterQueue = match }}
	}
	descending := []string{"a.b.c", "a.b.c.#", "a.b.*", "a.b.>", "a.b.#", "a.*.*", "a.#", "*.*.*", ">", "#"}
	for index, stronger := range descending {
		for _, weaker := range descending[index+1:] {
			for _, rules := range []Rules{NewRules(named(stronger), named(weaker)), NewRules(named(weaker), named(stronger))} {
				if got := rules.For("a.b.c").DeadLetterQueue; got != stronger {
					t.Errorf("%q beat %q", got, stronger)
				}
			}
		}
	}
	if got := NewRules(named("a.*"), named("*.b")).For("a.b").DeadLetterQueue; got != "*.b" {
		t.Errorf("among equals %q won, not the later rule", got)
	}
}

func TestLookingUpAPolicyAllocatesNothing(t *testing.T) {
	rules := NewRules(Rule{Match: "orders.#", Apply: func(settings *Policy) { settings.MaxMessages = 7 }})
	allocations := testing.AllocsPerRun(100, func() {
		if rules.For("orders.eu").MaxMessages != 7 {
			t.Fatal("the rule was not applied")
		}
	})
	if allocations > 0 || rules.For("other") != Default() {
		t.Fatalf("a look-up allocates %v times, and another name has %+v", allocations, rules.For("other"))
	}
}
