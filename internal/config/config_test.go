package config

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"testing/fstest"
	"time"
	"unicode/utf16"

	"github.com/towline-mq/towline/internal/policy"
)

func sample(t testing.TB) string {
	t.Helper()
	text, err := os.ReadFile("testdata/full.toml")
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func checkSample(t *testing.T, text string) {
	t.Helper()
	got, err := Parse("full.toml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	wantPolicy := policy.Policy{
		MaxDeliveries: 3, MaxReleases: 4, RetryDelay: 1500 * time.Millisecond, RetryMultiplier: 2.5,
		MaxRetryDelay: 48 * time.Hour, DeadLetterQueue: "orders.dead", ExpiryQueue: "expired", HoldLimit: 5 * time.Minute,
		DuplicateWindow: 6, MaxMessages: 7, MaxBytes: 8_000_000, OnFull: policy.DropOldest, FilterDialect: "sql92",
		GroupBuckets: 9, MaxExactGroups: 11, GroupRebalance: true, Exclusive: true, LastValueKey: "symbol", OrderingGroup: "all",
		OrderingWindow: 12, HoldPoison: true, AutoCreateIsSet: true,
		Retain: 72 * time.Hour, RetainIsSet: true, RetainMessages: 13, RetainBytes: 14 << 30, Partitions: 15,
	}
	if settings := got.Policies.For("orders.us"); settings != wantPolicy {
		t.Errorf("orders.us has %+v\nwant %+v", settings, wantPolicy)
	}
	wantPolicy.MaxDeliveries, wantPolicy.DeadLetterQueue = 0, ""
	if settings := got.Policies.For("orders.eu"); settings != wantPolicy {
		t.Errorf("orders.eu has %+v\nwant %+v", settings, wantPolicy)
	}
	if settings := got.Policies.For("prices"); settings != policy.Default() {
		t.Errorf("prices has %+v", settings)
	}
	got.Policies = policy.Rules{}
	want := Config{
		Name: "zürich-1", Data: `C:\towline`,
		Listen: Listen{AMQP: "127.0.0.1:5673", HTTP: "[::1]:0"},
		Limits: Limits{
			Memory: 1536 << 20, Disk: 100 << 30, MaxMessageSize: 1 << 40, LargeMessageSize: 65536, MaxHeaderSize: 4 << 20,
			MaxTransactionMessages: 5000,
			MaxConnections:         13, MaxSessions: 14, MaxLinks: 15, MaxDestinations: 16,
			IdleTimeout: 90 * time.Second, UploadTimeout: 250 * time.Millisecond,
		},
		Queues: []string{"orders.eu", "orders.us"}, Topics: []string{"prices"},
		Routing: Routing{
			Targets: []Target{{Name: "hub:5672", URL: "amqp://hub:5672"}}, Topics: []string{"prices.#"}, ErrorQueue: "lost", MaxBacklog: 17 << 20,
		},
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v\nwant %+v", got, want)
	}
}

func asUTF16(text string, order binary.AppendByteOrder) string {
	var encoded []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		encoded = order.AppendUint16(encoded, unit)
	}
	return string(encoded)
}

func TestEveryKeyReadsTheSameHoweverTheFileWasSaved(t *testing.T) {
	text := sample(t)
	windows := strings.ReplaceAll(text, "\n", "\r\n")
	for name, saved := range map[string]string{
		"plain":               text,
		"byte order mark":     "\ufeff" + text,
		"CRLF":                windows,
		"CR":                  strings.ReplaceAll(text, "\n", "\r"),
		"UTF-16":              asUTF16("\ufeff"+windows, binary.LittleEndian),
		"UTF-16 big-endian":   asUTF16("\ufeff"+text, binary.BigEndian),
		"spaces around lines": strings.ReplaceAll(text, "\n", " \t\n  "),
		"spaces in quotes":    regexp.MustCompile(`"(.*)"`).ReplaceAllString(text, `" $1 "`),
		"other spellings": strings.NewReplacer("GiB", " gib", "MB", "Mb", "1m30s", "1 M 30 S", "250ms", "250 MS",
			"drop-oldest", "DROP_OLDEST", "sql92", "SQL92", `"hold"`, `"Hold"`, "true", `"True"`, "5_000", `"5000"`).Replace(text),
	} {
		t.Run(name, func(t *testing.T) { checkSample(t, saved) })
	}
}

func TestEmptyFileGivesTheDefaults(t *testing.T) {
	got, err := Parse("empty.toml", nil)
	if err != nil || !reflect.DeepEqual(got, Default()) {
		t.Fatalf("got %+v, %v", got, err)
	}
	if got.Name == "" || got.Limits.Memory <= 0 || got.Listen.AMQP != "127.0.0.1:5672" || got.Data != "towline-data" {
		t.Errorf("the defaults are %+v", got)
	}
}

func TestFaultNamesItsLineAndCause(t *testing.T) {
	for _, test := range []struct{ text, want string }{
		{"nime = 'a'", `1: unknown key "nime"; the nearest valid key is "name"`},
		{"\n[Limits]", `2: unknown key "Limits"; the nearest valid key is "limits"`},
		{"[limits]\n\nmax-message-size = 1", `3: unknown key "limits.max-message-size"; the nearest valid key is "max_message_size"`},
		{"[listen]\ndata = 'x'", `2: unknown key "listen.data"; the nearest valid key is "data", which belongs before the first table`},
		{"max_deliveries = 1", `1: unknown key "max_deliveries"; the nearest valid key is "max_deliveries", which belongs under [[policy]]`},
		{"[[policy]]\nmatch = 'a'\n[[policy]]\nmatch = 'b'\nmaxDelivery = 1", `5: unknown key "policy.maxDelivery"; the nearest valid key is "max_deliveries"`},
		{"queue = [\n{name = 'a'},\n{nam = 'b'},\n]", `3: unknown key "queue.nam"; the nearest valid key is "name"`},
		{"\nlimits.memory = 'lots'", `2: limits.memory: must be a size such as`},
		{"[limits]\nmemory = '1G'", `2: limits.memory: the unit of "1G" is ambiguous; write GiB for powers of 1024 or GB`},
		{"[limits]\nmemory = '1,5GiB'", `2: limits.memory: must be a size`},
		{"[limits]\nmemory = 1.5", `2: limits.memory: must be a size`},
		{"[limits]\nmemory = -1", `2: limits.memory: must be a size`},
		{"[limits]\nmemory = 0", `2: limits.memory: must be at least 1B`},
		{"[limits]\ndisk = '99999999TiB'", `2: limits.disk: must be at most`},
		{"[limits]\nlarge_message_size = '5MiB'", `2: limits.large_message_size: must be at most 4MiB, not "5MiB"`},
		{"[limits]\nmax_header_size = 4194305", `2: limits.max_header_size: must be at most 4MiB`},
		{"[limits]\nidle_timeout = 60", `2: limits.idle_timeout: must be a duration with a unit`},
		{"[limits]\nidle_timeout = '1 5s'", `2: limits.idle_timeout: must be a duration with a unit`},
		{"[limits]\nidle_timeout = '0s'", `2: limits.idle_timeout: must be at least 1ms`},
		{"[limits]\nidle_timeout = '1000000d'", `2: limits.idle_timeout: must be`},
		{"[listen]\namqp = 5672", `2: listen.amqp: must be HOST:PORT`},
		{"[listen]\namqp = 'localhost:70000'", `2: listen.amqp: must be HOST:PORT`},
		{"[listen]\nhttp = 'http://localhost:80'", `2: listen.http: must be HOST:PORT`},
		{"listen = 'localhost:1'", `1: listen: must be a table, written [listen]`},
		{"[queue]\nname = 'a'", `1: queue: must be a list of tables, each written [[queue]]`},
		{"queue = ['a']", `1: queue: must be a list of tables`},
		{"[[queue]]\nname = 'a'\n[[queue]]", `3: this [[queue]] has no name`},
		{"[[topic]]\nname = 'a.*'", `2: topic.name: "a.*" holds a wildcard`},
		{"[[topic]]\nname = 'topic://a'", `2: topic.name: write "topic://a" without the prefix`},
		{"[[policy]]\nexclusive = true", `1: this [[policy]] has no match`},
		{"[[policy]]\nmatch = 'orders*'", `2: policy.match: a wildcard must be a whole word`},
		{"[[policy]]\nmatch = 'a.>.b'", `2: policy.match: > may only be the last word`},
		{"[[policy]]\nmatch = 'a::b'", `2: policy.match: "a::b" names a subscription`},
		{"[[policy]]\non_full = 'drop'", `2: policy.on_full: must be "block", "reject" or "drop-oldest", not "drop"`},
		{"[[policy]]\ngroup_buckets = 0", `2: policy.group_buckets: must be a whole number from 1 to`},
		{"[[policy]]\nretry_multiplier = nan", `2: policy.retry_multiplier: must be a number from 1 to 1000`},
		{"[[policy]]\nexclusive = 'yes'", `2: policy.exclusive: must be true or false`},
		{"name = 5", `1: name: must be text in quotes`},
		{"name = ' '", `1: name: must not be empty`},
		{`data = "C:\towline"`, `1: data: "C:\towline" holds a control character; to keep backslashes as they are, use single quotes`},
		{`data = "C:\data"`, `1: not valid TOML: a backslash inside double quotes`},
		{"[[policy]]\nexclusive = True", `2: not valid TOML: write true or false in lower case`},
		{"[limits]\nmemory = 1GiB", `2: not valid TOML: text, sizes, durations and addresses go in quotes`},
		{"name = “a”", `1: not valid TOML: write straight quotes`},
		{"name\u00a0= 'a'", `1: not valid TOML: the line holds an invisible character`},
		{"name = 'a'\n\nname = 'b'", `3: not valid TOML: key name is already defined`},
		{"\nname = 'z\xfcrich'", `2: this line is not UTF-8 text`},
	} {
		_, err := Parse("broker.toml", []byte(test.text))
		if err == nil || !strings.HasPrefix(err.Error(), "broker.toml:"+test.want) {
			t.Errorf("%q\n got %v\nwant broker.toml:%s", test.text, err, test.want)
		}
	}
}

func TestLoadNamesAMissingFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "absent.toml")
	if _, err := Load(path); err == nil || strings.Count(err.Error(), path) != 1 {
		t.Errorf("got %v", err)
	}
}

func TestMemoryFollowsTheTightestControlGroup(t *testing.T) {
	for name, test := range map[string]struct {
		files map[string]string
		want  int64
	}{
		"none":      {nil, 8000},
		"unlimited": {map[string]string{"proc/self/cgroup": "0::/\n", "sys/fs/cgroup/memory.max": "max\n"}, 8000},
		"ancestor": {map[string]string{
			"proc/self/cgroup": "0::/a/b\n", "sys/fs/cgroup/a/b/memory.max": "4000\n", "sys/fs/cgroup/a/memory.max": "2000\n",
		}, 2000},
		"version 1 in a container": {map[string]string{
			"proc/self/cgroup": "5:cpu:/x\n4:memory:/docker/x\n", "sys/fs/cgroup/memory/memory.limit_in_bytes": "1000\n",
		}, 1000},
	} {
		root := fstest.MapFS{}
		for path, text := range test.files {
			root[path] = &fstest.MapFile{Data: []byte(text)}
		}
		if got := withinControlGroup(root, 8000); got != test.want {
			t.Errorf("%s: got %d, want %d", name, got, test.want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(sample(f))
	f.Add("queue = [{name = 'a'}, [1]]\n[[policy]]\n[policy.x]\ny.z = 1")
	f.Add(`[routing]
targets = ["hub:5672", "wss://user:secret@[::1]:1/mq"]
topics = ["a.*.#"]`)
	f.Add("[[user]]\nname = 'a'\npassword_hash = 'SCRAM-SHA-256$4096:c2FsdHNhbHQ=$" + strings.Repeat("A", 43) + "=:" + strings.Repeat("A", 43) + "='")
	f.Add("msgsvc.router.targets = hub:5672, \\\n wss://hq/\nmsgsvc.router.topics: a.#\nmsgsvc.error.queue \\u0041\xe9\nother=1")
	located := regexp.MustCompile(`^f:[1-9][0-9]*: [^\n]+$`)
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Contains(text, "hash_file") || strings.Contains(text, "password_file") {
			return // it would read whatever path the fuzzer has made up
		}
		if _, err := Parse("f", []byte(text)); err != nil && !located.MatchString(err.Error()) {
			t.Errorf("%q is not one line with a position", err)
		}
		_, err := Parse("f.properties", []byte(text))
		if err != nil && (!strings.HasPrefix(err.Error(), "f.properties:") || strings.Contains(err.Error(), "\n")) {
			t.Errorf("%q is not one line that names the file", err)
		}
	})
}
