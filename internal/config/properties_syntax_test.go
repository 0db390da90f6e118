package config

import (
	"fmt"
	"math/rand/v2"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// propertySyntaxCases are confirmed by TestPropertiesAgreeWithJava.
var propertySyntaxCases = map[string][]property{
	"prompt=>\\ \nnext=1":         {{1, "prompt", "> ", true}, {2, "next", "1", false}},
	"a=1,\\\r\n  2\r\nb=3":        {{1, "a", "1,2", false}, {3, "b", "3", false}},
	"a=1\rb=2\r\r\nc":             {{1, "a", "1", false}, {2, "b", "2", false}, {4, "c", "", false}},
	"lo\\\n  ng \\\n = 1":         {{1, "long", "1", false}},
	"dir=C:\\\\\nb=2":             {{1, "dir", `C:\`, false}, {2, "b", "2", false}},
	"# comment \\\na=1\n ! b=2":   {{2, "a", "1", false}},
	"a=1\\\n#2\\\n\nb=3\\":        {{1, "a", "1#2", false}, {4, "b", "3", false}},
	"a = = 1 \nb\f:\t2\nc d\n=e":  {{1, "a", "= 1 ", false}, {2, "b", "2", false}, {3, "c", "d", false}, {4, "", "e", false}},
	`a\=\ b=\t\q\\u0041\u00fc\ü`:  {{1, "a= b", "\tq\\u0041üü", false}},
	`smile=\uD83D\ude00 ${smile}`: {{1, "smile", "😀 ${smile}", false}},
}

func TestPropertiesHaveJavasSyntax(t *testing.T) {
	for text, want := range propertySyntaxCases {
		if got, err := readProperties(text); err != nil || !slices.Equal(got, want) {
			t.Errorf("%q: got %+v (%v), want %+v", text, got, err, want)
		}
	}
}

func randomProperties(random *rand.Rand) string {
	pieces := []string{"a", "b", "n", "u", "ü", "=", ":", " ", "\t", "\f", "\u00a0", "#", "!", `\`, `\`, `\`, "\n", "\n", "\r", "\r\n", "00e9", `\ud83d`, `\uDE00`, `\u+123`}
	var text strings.Builder
	for range random.IntN(14) {
		text.WriteString(pieces[random.IntN(len(pieces))])
	}
	return text.String()
}

// describeProperties follows testdata/LoadProperties.java.
func describeProperties(text string) (described string) {
	entries, err := readProperties(text)
	if err != nil {
		return "refused"
	}
	for _, entry := range entries {
		described += fmt.Sprintf("%x=%x;", entry.key, entry.value)
	}
	return described
}

func TestPropertiesAgreeWithJava(t *testing.T) {
	if _, err := exec.LookPath("javac"); err != nil {
		t.Skip("there is no JDK")
	}
	var texts []string
	for text := range propertySyntaxCases {
		texts = append(texts, text)
	}
	random := rand.New(rand.NewPCG(1, 0))
	for range 20_000 {
		// Java takes a lone backslash at the very end for an entry with neither key nor value.
		texts = append(texts, randomProperties(random)+"\n\n")
	}
	var input strings.Builder
	for _, text := range texts {
		fmt.Fprintf(&input, "%x\n", text)
	}
	java := exec.CommandContext(t.Context(), "java", "testdata/LoadProperties.java")
	java.Stdin = strings.NewReader(input.String())
	output, err := java.Output()
	answers := slices.Collect(strings.Lines(string(output)))
	if err != nil || len(answers) != len(texts) {
		t.Fatalf("Java gave %d answers of %d: %v", len(answers), len(texts), err)
	}
	for index, text := range texts {
		if got, want := describeProperties(text), strings.TrimSpace(answers[index]); got != want {
			t.Fatalf("%q: got %s, and Java %s", text, got, want)
		}
	}
}

func FuzzPropertiesKeepTheirLines(f *testing.F) {
	for text := range propertySyntaxCases {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		entries, err := readProperties(text)
		if err != nil {
			return
		}
		// Whatever came before, two line ends finish it.
		longer, err := readProperties(text + "\n\n\nlast=1")
		if err != nil || !slices.Equal(longer[:len(longer)-1], entries) || longer[len(longer)-1].key != "last" {
			t.Errorf("got %+v, and with one more line %+v (%v)", entries, longer, err)
		}
	})
}
