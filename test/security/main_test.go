// Package security tests the real binary's logins, permissions, listeners and reloads.
package security

import (
	"crypto/hmac"
	"crypto/pbkdf2"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/Azure/go-amqp"

	"github.com/towline-mq/towline/client"
	. "github.com/towline-mq/towline/test/harness"
)

func TestMain(m *testing.M) { os.Exit(Main(m)) }

const unauthorized = amqp.ErrCondUnauthorizedAccess

func passwordOf(name string) string { return "sesame-of-" + name }

// hashOf follows RFC 5803 without the broker's help, and with few iterations, for speed.
func hashOf(password string) string {
	salt := []byte("sixteen bytes!!!")
	salted, _ := pbkdf2.Key(sha256.New, password, salt, 4096, sha256.Size)
	sign := func(text string) []byte {
		mac := hmac.New(sha256.New, salted)
		mac.Write([]byte(text))
		return mac.Sum(nil)
	}
	stored, encode := sha256.Sum256(sign("Client Key")), base64.StdEncoding.EncodeToString
	return fmt.Sprintf("SCRAM-SHA-256$4096:%s$%s:%s", encode(salt), encode(stored[:]), encode(sign("Server Key")))
}

// user returns a user with a role of its own, whose lines are grants. Its certificates have its name.
func user(name string, grants ...string) string {
	return fmt.Sprintf("[[user]]\nname = %q\npassword_hash = %q\ncertificate_name = %[1]q\nroles = [%[1]q]\n", name, hashOf(passwordOf(name))) +
		role(name, grants...)
}

func role(name string, grants ...string) string {
	return fmt.Sprintf("[[role]]\nname = %q\n%s\n", name, strings.Join(grants, "\n"))
}

func root() string {
	return user("root", `send = "#"`, `consume = "#"`, `browse = "#"`, `create = "#"`, `manage = "#"`)
}

// secure returns the tables that turn on both TLS listeners.
func secure(issuer *Issuer) string {
	certFile, keyFile := issuer.Issue("broker")
	return fmt.Sprintf("[listen]\namqps = '127.0.0.1:0'\nhttps = '127.0.0.1:0'\n[tls]\ncert_file = '%s'\nkey_file = '%s'\nclient_ca_file = '%s'\n",
		certFile, keyFile, issuer.File)
}

// site is a broker whose configuration file the test can change. No password or hash may reach its log.
type site struct {
	*Broker
	t       *testing.T
	file    string
	command *exec.Cmd
}

func start(t *testing.T, config ...string) *site {
	t.Helper()
	s := &site{Broker: New(t, filepath.Join(t.TempDir(), "data"), ""), t: t, file: writeFile(t, strings.Join(config, "\n"))}
	s.command = s.Command("--config", s.file)
	s.Launch(s.command)
	t.Cleanup(func() { keepsSecrets(t, s.Log()) })
	return s
}

func keepsSecrets(t *testing.T, text string) {
	t.Helper()
	if strings.Contains(text, "sesame") || strings.Contains(text, "SCRAM-SHA-256$") {
		t.Errorf("a secret shows in: %s", text)
	}
}

func writeFile(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "file")
	Check(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// url returns the URL of the listener for amqp, amqps, ws, wss, http or https.
func (s *site) url(scheme string) string {
	listener := strings.Replace(scheme, "ws", "http", 1)
	return scheme + "://" + regexp.MustCompile(`msg=ready.* ` + listener + `=(\S+)`).FindStringSubmatch(s.Log())[1]
}

func (s *site) as(name string) *Peer {
	s.t.Helper()
	return s.asClient(name, "")
}

func (s *site) asClient(name, clientID string) *Peer {
	s.t.Helper()
	return Connect(s.t, s.Address, &amqp.ConnOptions{SASLType: amqp.SASLTypePlain(name, passwordOf(name)), ContainerID: clientID})
}

// dial connects with Towline's own client.
func (s *site) dial(scheme string, options client.Options) (*client.Connection, error) {
	connection, err := client.Dial(Context(s.t), s.url(scheme), &options)
	if err == nil {
		ctx := Context(s.t)
		s.t.Cleanup(func() { _ = connection.Close(ctx) })
	}
	return connection, err
}

func login(name string) client.Options { return client.Options{User: name, Password: passwordOf(name)} }

// denied is Refused for Towline's own client.
func denied(t *testing.T, err error, words ...string) {
	t.Helper()
	if reason, ok := errors.AsType[*client.Error](err); !ok || reason.Condition != string(unauthorized) {
		t.Fatalf("got %v, want a refusal with %s", err, unauthorized)
	}
	Mentions(t, err.Error(), words...)
}

// reload rewrites the file, sends SIGHUP, and returns what the broker logs up to its verdict.
func (s *site) reload(config ...string) (logged string) {
	s.t.Helper()
	if runtime.GOOS == "windows" {
		s.t.Skip("Windows has no SIGHUP")
	}
	earlier := len(s.Log())
	Check(s.t, os.WriteFile(s.file, []byte(strings.Join(config, "\n")), 0o600))
	Check(s.t, s.command.Process.Signal(syscall.SIGHUP))
	Eventually(s.t, func() error {
		if logged = s.Log()[earlier:]; !regexp.MustCompile(`msg=(reloaded|"did not reload).*\n`).MatchString(logged) {
			return errors.New("the broker has not reloaded")
		}
		return nil
	})
	return logged
}

func (s *site) awaitLog(words ...string) {
	s.t.Helper()
	Eventually(s.t, func() error {
		for _, word := range words {
			if !strings.Contains(s.Log(), word) {
				return fmt.Errorf("the log lacks %q", word)
			}
		}
		return nil
	})
}

// run returns all that a command prints, and whether it succeeded.
func run(command *exec.Cmd, input string) (output string, succeeded bool) {
	command.Stdin = strings.NewReader(input)
	printed, err := command.CombinedOutput()
	return string(printed), err == nil
}

func second[T any](_ T, err error) error { return err }
