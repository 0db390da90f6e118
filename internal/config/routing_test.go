package config

import (
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
)

func targetNames(config Config) (names []string) {
	for _, target := range config.Routing.Targets {
		names = append(names, target.Name)
	}
	return names
}

func TestTargetsHaveOneName(t *testing.T) {
	for written, want := range map[string]string{
		"hub": "hub:5672", " Hub:05672 ": "hub:5672", "amqp://ann:pw@hub/": "hub:5672", "[::1]:7": "[::1]:7", //nolint:gocritic // The spaces are the test.
		"amqps://hub": "amqps://hub:5671", "WSS://hq.example.com:443": "wss://hq.example.com/", "ws://hq:8080/mq/Hub": "ws://hq:8080/mq/Hub",
	} {
		config, err := Parse("t.toml", fmt.Appendf(nil, "routing.targets = %q", written))
		if err != nil || !reflect.DeepEqual(targetNames(config), []string{want}) {
			t.Errorf("%q: got %v (%v), want %s", written, targetNames(config), err, want)
		}
	}
}

func TestBadTargetsAreExplainedWithoutTheirPasswords(t *testing.T) {
	junk := filepath.Join(t.TempDir(), "junk.pem")
	if err := os.WriteFile(junk, []byte("s3cret\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	for target, want := range map[string]string{
		`"hub", "amqp://ann:s3cret@HUB:5672"`: "the target hub:5672 is listed twice",
		`"http://hub"`:                        `"http://hub" has an unknown scheme`,
		`"hub:0"`:                             "no port from 1 to 65535",
		`"hub:"`:                              "no port from 1 to 65535",
		`""`:                                  "no valid host",
		`"a,b"`:                               "no valid host",
		`"hub/orders"`:                        "has a path",
		`5672`:                                "in quotes",
		`"amqp://ann:s3cret/@hub"`:            "not shown",
		`"wss://ann:12/s3cret@hub"`:           "not shown",
		`"amqp://ann:s3cret"`:                 "not shown",
		`"wss://hub/?token=s3cret"`:           "not shown",
		`{user = "ann"}`:                      "has no url",
		`{url = "hub", password = "s3cret"}`:  "password_file",
		`{url = "hub", usr = "ann"}`:          `the nearest valid key is "user"`,
		`{url = "hub", password_file = JUNK}`: "a password and no user",
		`{url = "amqps://hub", ca_file = "missing.pem"}`:            "cannot read missing.pem",
		`{url = "amqps://hub", ca_file = JUNK}`:                     "no PEM certificate",
		`{url = "hub", ca_file = JUNK}`:                             "only an amqps:// or wss://",
		`{url = "amqps://hub", cert_file = JUNK}`:                   "both cert_file and key_file",
		`{url = "amqps://hub", cert_file = JUNK, key_file = JUNK }`: "not a certificate and its key",
	} {
		_, err := Parse("t.toml", []byte("[routing]\ntargets = [\n"+strings.ReplaceAll(target, "JUNK", "'"+junk+"'")+"]"))
		if err == nil || !strings.HasPrefix(err.Error(), "t.toml:3: ") || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%s: got %v, want %q on line 3", target, err, want)
		}
	}
}

func TestBacklogsFitTheDisk(t *testing.T) {
	const targets = "[routing]\ntargets = ['a', {url = 'b', max_backlog = '5MiB'}]\n"
	for more, want := range map[string]int64{
		"": 10 << 30, "[limits]\ndisk = '1GiB'": 256 << 20, "[limits]\ndisk = '1TiB'": 10 << 30, "max_backlog = '2GiB'\n[limits]\ndisk = '1GiB'": 2 << 30,
	} {
		config, err := Parse("t.toml", []byte(targets+more))
		if err != nil {
			t.Fatal(err)
		}
		if first, second := config.BacklogOf(config.Routing.Targets[0]), config.BacklogOf(config.Routing.Targets[1]); first != want || second != 5<<20 {
			t.Errorf("%q: got %d and %d, want %d and 5 MiB", more, first, second, want)
		}
	}
}

func TestPropertiesAsPeopleSaveThem(t *testing.T) {
	const plain = "# Zürich\nmsgsvc.router.targets=a:1,wss://b/mq\nmsgsvc.router.topics=prices.#,${süd}\nmsgsvc.error.queue=errors\n"
	for name, content := range map[string]string{
		"plain":           plain,
		"BOM and CRLF":    "\ufeff" + strings.ReplaceAll(plain[len("# Zürich\n"):], "\n", "\r\n"),
		"UTF-16":          asUTF16("\ufeff"+plain, binary.LittleEndian),
		"CR":              strings.ReplaceAll(plain, "\n", "\r"),
		"escapes":         strings.NewReplacer("ü", `\u00fc`, ":", `\:`).Replace(plain),
		"spaces":          strings.NewReplacer("=", " :\t", ",", "\u00a0, ", "\n", " \n  ").Replace(plain),
		"trailing commas": strings.ReplaceAll(plain, "\n", ",,\n"),
		"continued lines": strings.ReplaceAll(plain, ",", ", \\\r\n    "),
		"continued end":   strings.TrimSuffix(plain, "\n") + "\\",
	} {
		config, err := Parse("msgsvc.PROPERTIES", []byte(content))
		got := fmt.Sprintf("%q %q %q %q %v", targetNames(config), config.Routing.Topics, config.Routing.ErrorQueue, config.Warnings, err)
		if want := `["a:1" "wss://b/mq"] ["prices.#" "${süd}"] "errors" [] <nil>`; got != want {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
	}
}

func TestPropertiesSayWhatTheyDoNotTake(t *testing.T) {
	for content, want := range map[string]string{
		"msgsvc.error.queue=":                 "so messages with nowhere to go are discarded",
		"\ndb.password=s3cret":                `m.properties:2: the key "db.password" is ignored`,
		"msgsvc.router.target=a":              `the nearest valid key is "msgsvc.router.targets"`,
		"msgsvc.error.queue=a,b":              "must name one queue",
		"\nmsgsvc.router.targets=a,a:5672":    "m.properties:2: msgsvc.router.targets: the target a:5672 is listed twice",
		"msgsvc.router.topics=a;b":            "with commas",
		`msgsvc.error.queue="errors"`:         "without quotes",
		"msgsvc.error.queue=errors # of site": "a comment needs a line of its own",
		`msgsvc.error.queue=\u12`:             "not a valid properties file",

		"msgsvc.router.targets=a,\n amqp://u:s3cret@b": "if it continues a list",
		"msgsvc.router.topics=a, \\ \n b":              "m.properties:1: msgsvc.router.topics does not continue",
		"msgsvc.error.queue=\\ \n errors":              "must name one queue",
		"msgsvc.error.queue=a\nmsgsvc.error.queue=b":   "m.properties:2: msgsvc.error.queue is set more than once",
	} {
		config, err := Parse("m.properties", []byte(content))
		if said := fmt.Sprint(config.Warnings, err); !strings.Contains(said, want) || strings.Contains(said, "s3cret") {
			t.Errorf("%q: got %s, want %s", content, said, want)
		}
	}
}
