package config

import (
	"encoding/binary"
	"slices"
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

func TestAnEscapedSpaceDoesNotSwallowTheNextLine(t *testing.T) {
	config, err := Parse("m.properties", []byte("prompt=>\\ \nmsgsvc.router.targets=hub\n"))
	if got := targetNames(config); err != nil || !slices.Equal(got, []string{"hub:5672"}) {
		t.Errorf("the targets are %q (%v)", got, err)
	}
}

func TestFileThatIsNotUnicodeIsRefusedWhereItMatters(t *testing.T) {
	const targets = "msgsvc.router.targets=hub\n"
	for _, test := range []struct{ name, content, want string }{
		{"m.toml", asUTF16("name = 'a'", binary.LittleEndian), "m.toml:1: " + notText},
		{"m.toml", asUTF16("name = 'a'", binary.BigEndian), "m.toml:1: " + notText},
		{"m.toml", "\ufeff\nname = '\xfc'", "m.toml:2: " + notText},
		{"m.properties", asUTF16(targets, binary.LittleEndian), "m.properties:1: " + notText},
		{"m.properties", asUTF16("#"+targets+targets, binary.LittleEndian), "m.properties:2: " + notText},
		{"m.properties", asUTF16("#"+targets, binary.BigEndian), "m.properties:1: " + notText},
		{"m.properties", "\nmsgsvc.router.topics=s\xfcd", "m.properties:2: msgsvc.router.topics: the value is not UTF-8"},
	} {
		if _, err := Parse(test.name, []byte(test.content)); err == nil || !strings.HasPrefix(err.Error(), test.want) {
			t.Errorf("%q: got %v, want %s", test.content, err, test.want)
		}
	}
	config, err := Parse("m.properties", []byte("# Z\xfcrich\nsite=Z\xfcrich\n"+targets))
	if got := targetNames(config); err != nil || !slices.Equal(got, []string{"hub:5672"}) {
		t.Errorf("with Latin-1 in what is ignored, the targets are %q (%v)", got, err)
	}
}

func TestSecretReadsTheSameHoweverItWasSaved(t *testing.T) {
	const secret = " pässword 😀 "
	for _, content := range []string{
		secret, secret + "\n", secret + "\r", "\ufeff" + secret + "\r\n\r\n",
		asUTF16("\ufeff"+secret+"\r\n", binary.LittleEndian), asUTF16("\ufeff"+secret, binary.BigEndian),
	} {
		if got, err := DecodeSecret("file", []byte(content)); got != secret || err != nil {
			t.Errorf("%q: got %q, %v", content, got, err)
		}
	}
	for _, content := range []string{"p\xe4ssword", asUTF16("password", binary.LittleEndian)} {
		if _, err := DecodeSecret("file", []byte(content)); err == nil || err.Error() != "file:1: "+notText {
			t.Errorf("%q: got %v", content, err)
		}
	}
}
