package config

import (
	"strings"
	"testing"
)

func TestOnlyAnEmptyErrorQueuePropertyDiscards(t *testing.T) {
	for content, want := range map[string]string{
		"":                            "routing.errors",
		"msgsvc.router.targets=hub":   "routing.errors",
		"#msgsvc.error.queue=":        "routing.errors",
		"msgsvc.error.queues=":        "routing.errors",
		"msgsvc.error.queue=lost":     "lost",
		"msgsvc.error.queue=":         "",
		"msgsvc.error.queue  \nother": "",
	} {
		config, err := Parse("m.properties", []byte(content))
		if err != nil || config.Routing.ErrorQueue != want {
			t.Errorf("%q: the error queue is %q (%v), want %q", content, config.Routing.ErrorQueue, err, want)
		}
		warned := strings.Contains(strings.Join(config.Warnings, "\n"), "are discarded")
		if warned != (want == "") {
			t.Errorf("%q: the warnings are %q", content, config.Warnings)
		}
	}
	if _, err := Parse("m.properties", []byte("msgsvc.error.queue=,")); err == nil {
		t.Error("a lone comma passes for an empty value")
	}
}
