package config

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func userWith(keys string) (Config, error) {
	return Parse("t.toml", []byte("[[user]]\nname = 'shop'\n"+keys))
}

func TestASecretKeyIsSharedByAClusterHoweverItIsKept(t *testing.T) {
	file := filepath.Join(t.TempDir(), "shop.secret")
	if err := os.WriteFile(file, []byte("s3cret\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	inFile, err := userWith(fmt.Sprintf("secret_key_file = '%s'", file))
	if err != nil || inFile.Rules().Accounts[0].SecretKey != "s3cret" {
		t.Fatalf("got %+v, %v", inFile.Users, err)
	}
	inline, _ := userWith("secret_key = 's3cret'")
	other, _ := userWith("secret_key = 'other'")
	if !bytes.Equal(inline.Fingerprint(), inFile.Fingerprint()) || bytes.Equal(inline.Fingerprint(), other.Fingerprint()) {
		t.Error("the fingerprint does not follow the secret")
	}
}

func TestAFaultNeverQuotesASecretKey(t *testing.T) {
	for keys, want := range map[string]string{
		`secret_key = ["s3cret"]`:                      "must be text",
		`secret_key = s3cret`:                          "not valid TOML",
		`secret_key_file = "s3cret"`:                   "the secret itself is secret_key",
		"secret_key = 's3cret'\nsecret_key_file = 'x'": "not both",
	} {
		if _, err := userWith(keys); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%s gives %v, want %q", keys, err, want)
		}
	}
}

func TestAnAdvertisedAddressMustBeOneThatCanBeDialled(t *testing.T) {
	for address, fits := range map[string]bool{"mq.example.com:5672": true, "[::1]:1": true, "0.0.0.0:1": false, "mq:0": false, "mq": false, "a;b:1": false} {
		config, err := Parse("t.toml", fmt.Appendf(nil, "listen.advertised_amqp = %q", address))
		if fits != (err == nil && config.Listen.AdvertisedAMQP == address) {
			t.Errorf("%s gives %+v, %v", address, config.Listen, err)
		}
	}
}
