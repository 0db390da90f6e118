package config

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestAClusterIsRead(t *testing.T) {
	secret := filepath.Join(t.TempDir(), "secret")
	if err := os.WriteFile(secret, []byte("s3cret\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, written := range []string{`secret = " s3cret "`, fmt.Sprintf("secret_file = '%s'", secret)} {
		config, err := Parse("t.toml", []byte("name = 'a'\n[cluster]\n"+written+"\n[cluster.members]\na = 'One:1'\n\"b.example\" = '[::1]:2'"))
		want := Cluster{map[string]string{"a": "one:1", "b.example": "[::1]:2"}, "s3cret", 500 * time.Millisecond}
		if got := config.Cluster; err != nil || config.CheckMembership() != nil || !maps.Equal(got.Members, want.Members) || got.Secret != want.Secret || got.ElectionTimeout != want.ElectionTimeout {
			t.Errorf("got %+v, %v", got, err)
		}
		config.Name = "c"
		if !strings.Contains(fmt.Sprint(config.CheckMembership()), `"c" is not in cluster.members (a, b.example)`) {
			t.Errorf("another name gives %v", config.CheckMembership())
		}
	}
}

func TestBadClustersAreExplainedWithoutTheSecret(t *testing.T) {
	for table, want := range map[string]string{
		`secret = "s3cret"`:                    "t.toml:1: cluster: it has no members",
		`members = {a = "h:1"}`:                "needs a secret",
		`secret = ["s3cret"]`:                  "t.toml:2: cluster.secret: must be text",
		`secret = s3cret`:                      "not valid TOML",
		"secret = 's3cret'\nsecret_file = 'x'": "not both",
		`members = ["h:1", "i:1"]`:             "must be a table of names and addresses",
		`members = {a = "h"}`:                  `the address of "a" must be HOST:PORT`,
		`members = {a = "0.0.0.0:1"}`:          "listen.cluster",
		`members = {a = "h:0"}`:                "that the others can dial",
		`members = {a = "h:1", b = "H:1"}`:     "two members have the address h:1",
		`members = {a.example.com = "h:1"}`:    "in quotes",
		`members = {"" = "h:1"}`:               "name must not be empty",
		`election_timeout = "1ms"`:             "at least 100ms",
		`member = {a = "h:1"}`:                 `nearest valid key is "members"`,
	} {
		if _, err := Parse("t.toml", []byte("[cluster]\n"+table)); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%s: got %v, want %q", table, err, want)
		}
	}
}

func TestATargetMayListTheMembersOfACluster(t *testing.T) {
	for written, want := range map[string]string{
		`[["ann:pw@a", "b:1", "ws://c"], "other"]`: "a:5672 ann amqp://b:1 ws://c/",
		`[{url = ["a", "b"], user = "ann"}]`:       "a:5672 ann amqp://b:5672",
		`[["a", "amqps://b"]]`:                     "must all use TLS, or none",
		`[["a", "bob:pw@b"]]`:                      "share the user",
		`[[]]`:                                     "a target is HOST:PORT",
	} {
		config, err := Parse("t.toml", []byte("routing.targets = "+written))
		got := fmt.Sprint(err)
		if err == nil {
			first := config.Routing.Targets[0]
			got = first.Name + " " + first.User + " " + first.Spares
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s: got %q, want %q", written, got, want)
		}
	}
}
