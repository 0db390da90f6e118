package config

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"testing"

	"github.com/towline-mq/towline/internal/auth"
	"github.com/towline-mq/towline/internal/policy"
)

func fingerprintOf(t *testing.T, text string) []byte {
	t.Helper()
	config, err := Parse("towline.toml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return config.Fingerprint()
}

func secretFileWith(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "secret")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestAFingerprintIgnoresSpellingAndWhatBelongsToOneMember(t *testing.T) {
	hash, _ := auth.HashPassword("sesame")
	const target = "routing.targets = [{url = 'hub:5672', user = 'site', password_file = '%s'}]"
	for _, pair := range [][2]string{
		{"", "name = 'b'\ndata = '/b'\nlisten = {amqp = 'b:1', http = 'b:2', allowed_hosts = 'b'}\ntls = {cert_file = 'b.pem', key_file = 'b.key'}"},
		{"", "limits = {memory = '1GiB', disk = '2GiB', max_connections = 5}\ncluster = {members = {a = 'a:1'}, secret = 's'}"},
		{"", "# a comment\nlimits.idle_timeout = '60s'"},
		{"queue = [{name = 'p'}, {name = 'q'}]", "[[queue]]\nname = 'q'\n[[queue]]\nname = 'p'"},
		{"policy = [{match = '#', retry_delay = '1s', exclusive = true}]", "[[policy]]\nexclusive = true\nretry_delay = '1000ms'\nmatch = '#'"},
		{
			fmt.Sprintf("user = [{name = 'ann', password_hash = '%s'}, {name = 'bob', certificate_name = 'bob'}]", hash),
			fmt.Sprintf("\n\nuser = [{name = 'bob', certificate_name = 'bob'}, {name = 'ann', password_hash_file = '%s'}]", secretFileWith(t, hash)),
		},
		{fmt.Sprintf(target, secretFileWith(t, "one")), fmt.Sprintf(target, secretFileWith(t, "one"))},
	} {
		if !bytes.Equal(fingerprintOf(t, pair[0]), fingerprintOf(t, pair[1])) {
			t.Errorf("these differ:\n%s\n%s", pair[0], pair[1])
		}
	}
}

func TestAFingerprintShowsEachChangeOfBehaviour(t *testing.T) {
	first, _ := auth.HashPassword("sesame")
	second, _ := auth.HashPassword("barley")
	const target = "routing.targets = [{url = 'hub:5672', user = 'site', password_file = '%s'}]"
	seen := map[string]string{}
	for _, text := range []string{
		"", "allow_anonymous = true", "listen.allowed_origins = 'https://example.com'", "limits.max_destinations = 5", "limits.max_message_size = '1MiB'",
		"queue = [{name = 'q'}]", "topic = [{name = 'q'}]",
		"policy = [{match = 'q'}]", "policy = [{match = 'q', max_messages = 0}]", "policy = [{match = 'q', max_messages = 1}]", "policy = [{match = 'p', max_messages = 1}]",
		"policy = [{match = 'q', auto_create = true}]", "policy = [{match = 'q', auto_create = false}]", "policy = [{match = 'q', dead_letter_queue = ''}]",
		"routing.targets = ['hub:5672']", "routing.topics = 'news'", "routing.error_queue = ''",
		fmt.Sprintf(target, secretFileWith(t, "one")), fmt.Sprintf(target, secretFileWith(t, "two")),
		"role = [{name = 'r'}]", "role = [{name = 'r', send = 'q'}]", "role = [{name = 'r', manage = 'q'}]",
		fmt.Sprintf("user = [{name = 'ann', password_hash = '%s'}]", first), fmt.Sprintf("user = [{name = 'ann', password_hash = '%s'}]", second),
		"role = [{name = 'r'}]\nuser = [{name = 'ann', certificate_name = 'ann'}]", "role = [{name = 'r'}]\nuser = [{name = 'ann', certificate_name = 'ann', roles = 'r'}]",
	} {
		fingerprint := string(fingerprintOf(t, text))
		if other, found := seen[fingerprint]; found {
			t.Errorf("these are alike:\n%s\n%s", other, text)
		}
		seen[fingerprint] = text
	}
}

func TestEveryPolicyFieldCanBeSeenToBeSet(t *testing.T) {
	for field, value := range reflect.ValueOf(filledPolicy()).Fields() {
		if value.IsZero() {
			t.Errorf("a rule that empties %s would leave the fingerprint as it is", field.Name)
		}
	}
	if text := canonicalRules(policy.NewRules(policy.Rule{Match: "q", Apply: func(*policy.Policy) {}})); text != `"q"` {
		t.Errorf("a rule that sets nothing is %s", text)
	}
}
