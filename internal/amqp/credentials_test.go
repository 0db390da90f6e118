package amqp

import (
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/xdg-go/scram"
)

func TestPasswordsArePreparedAsTheStandardSays(t *testing.T) {
	for password, want := range map[string][]string{
		// The examples of RFC 4013, section 3. It prohibits the last two.
		"I\u00adX": {"IX", "I\u00adX"}, "user": {"user"}, "USER": {"USER"}, "\u00aa": {"a", "\u00aa"}, "\u2168": {"IX", "\u2168"},
		"\u0007": {"\u0007"}, "\u06271": {"\u06271"},

		"cafe\u0301": {"caf\u00e9", "cafe\u0301"}, "caf\u00e9": {"caf\u00e9"}, "a\u00a0b": {"a b", "a\u00a0b"},
		"e\u0301😀": {"e\u0301😀"}, "\u00ad": {"\u00ad"}, "": {""}, "\xff": {"\xff"},
	} {
		if got := PasswordForms(password); !slices.Equal(got, want) {
			t.Errorf("%+q: got %+q, want %+q", password, got, want)
		}
	}
}

// scramServer knows one password, and passes each of its messages through alter.
func scramServer(password, salt string, alter func(string) string) Mechanism {
	owner, _ := scram.SHA256.NewClientUnprepped("", password, "")
	server, _ := scram.SHA256.NewServer(func(string) (scram.StoredCredentials, error) {
		return owner.GetStoredCredentialsWithError(scram.KeyFactors{Salt: salt, Iters: MinSCRAMIterations})
	})
	return Mechanism{Name: MechanismSCRAM, Start: func() Exchange {
		conversation := server.NewConversation()
		return func(data []byte) (Step, error) {
			answer, err := conversation.Step(string(data))
			return Step{Data: []byte(alter(answer)), Done: conversation.Done()}, err
		}
	}}
}

func unaltered(message string) string { return message }

// logIn returns the mechanism that the client chose, and why its connection did not open.
func logIn(t *testing.T, mechanisms []Mechanism, offer ...Mechanism) (Symbol, error) {
	server := newSide(t, NewServer, Config{Mechanisms: offer, RequireSASL: true})
	client := newSide(t, NewClient, Config{Mechanisms: mechanisms})
	succeed(t, errors.Join(client.conn.Open(Open{ContainerID: "client"}), server.conn.Open(Open{ContainerID: "server"})))
	exchange(client, server)
	_, chosen := client.conn.Identity()
	if client.conn.Done() {
		server.expectEventsWithout("open client")
		return chosen, client.ending.Error
	}
	client.expectEvents("open server")
	return chosen, nil
}

func (s *side) expectEventsWithout(event string) {
	s.t.Helper()
	equal(s.t, slices.Contains(s.events, event), false)
}

func TestCredentialsChooseTheMechanismThatRevealsLeast(t *testing.T) {
	proof, plain, anonymous := scramServer("secret", "salt", unaltered), oneStep("PLAIN", nil), Anonymous()
	for _, test := range []struct {
		offer   []Mechanism
		private bool
		want    Symbol
	}{
		{[]Mechanism{anonymous, plain, proof}, true, MechanismSCRAM},
		{[]Mechanism{plain, proof}, false, MechanismSCRAM},
		{[]Mechanism{plain}, false, "PLAIN"},
		{[]Mechanism{plain, anonymous}, false, "PLAIN"},
		{[]Mechanism{anonymous, plain}, true, "PLAIN"},
		{[]Mechanism{anonymous, plain}, false, "ANONYMOUS"},
		{[]Mechanism{anonymous}, true, "ANONYMOUS"},
	} {
		chosen, err := logIn(t, NewCredentials("ann", "secret").Mechanisms(test.private), test.offer...)
		succeed(t, err)
		equal(t, chosen, test.want)
	}
}

func TestCredentialsNeverFallBackToPlain(t *testing.T) {
	credentials, plain := NewCredentials("ann", "secret"), oneStep("PLAIN", nil)
	chosen, err := logIn(t, credentials.Mechanisms(true), plain, scramServer("another", "salt", unaltered))
	equal(t, chosen, MechanismSCRAM)
	equal(t, err != nil, true)
	chosen, err = logIn(t, credentials.Mechanisms(true), plain)
	equal(t, chosen, "")
	equal(t, err != nil, true)
}

func TestSCRAMClientRefusesAFalseServer(t *testing.T) {
	replacing := func(old, replacement string) Mechanism {
		return scramServer("secret", "salt", func(message string) string { return strings.Replace(message, old, replacement, 1) })
	}
	signing := func(signature string) Mechanism {
		return scramServer("secret", "salt", func(message string) string {
			if strings.HasPrefix(message, "v=") {
				return signature
			}
			return message
		})
	}
	for _, test := range []struct {
		server Mechanism
		want   string
	}{
		{signing("v=" + base64.StdEncoding.EncodeToString(make([]byte, 32))), "did not prove"},
		{signing("v="), "did not prove"},
		{signing(""), "did not prove"},
		{oneStep(MechanismSCRAM, nil), "malformed"},
		{replacing("r=", "r=other"), "nonce"},
		{replacing(",i=4096", ",i=4095"), `asks for "4095" iterations`},
		{replacing(",i=4096", ",i=10000001"), `asks for "10000001" iterations`},
		{replacing(",i=4096", ",i=99999999999999999999,i=4096"), "iterations"},
	} {
		_, err := logIn(t, NewCredentials("ann", "secret").Mechanisms(false), test.server)
		if err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("got %v, want %q", err, test.want)
		}
	}
}

func TestCredentialsFindAndKeepTheFormThatWasHashed(t *testing.T) {
	const typed = "cafe\u0301"
	for hashed, want := range map[string][2]int{"caf\u00e9": {1, 1}, typed: {2, 1}, "another": {2, 2}} {
		credentials := NewCredentials("ann", typed)
		var attempts [2]int
		for round := range attempts {
			err := credentials.InEitherForm(func() error {
				attempts[round]++
				_, err := logIn(t, credentials.Mechanisms(false), scramServer(hashed, "salt", unaltered))
				return err
			})
			equal(t, err == nil, hashed != "another")
		}
		equal(t, attempts, want)
	}
}

func TestCredentialsKeepABoundedNumberOfKeys(t *testing.T) {
	credentials := NewCredentials("ann", "secret")
	logInWith := func(salt int) *scram.Client {
		_, err := logIn(t, credentials.Mechanisms(false), scramServer("secret", fmt.Sprint(salt), unaltered))
		succeed(t, err)
		return credentials.forms[0].client
	}
	keeper := logInWith(0)
	for round := range 2 * maxSCRAMSalts {
		equal(t, logInWith(round%3) == keeper, true)
	}
	for salt := range maxSCRAMSalts {
		logInWith(salt)
	}
	equal(t, logInWith(0) == keeper, false)
}

func FuzzSCRAMClientTrustsNoServerWithoutThePassword(f *testing.F) {
	f.Add(",s=c2FsdA==,i=4096", "v=")
	f.Add(",s=,i=-1", "e=other-error")
	f.Fuzz(func(t *testing.T, challenge, signature string) {
		if len(challenge) > len(",s=c2FsdA==,i=4096") {
			return // it has room for a count that takes seconds
		}
		step := NewCredentials("ann", "secret").SCRAM().Start()
		first, _ := step(nil)
		_, nonce, _ := strings.Cut(string(first.Data), ",r=")
		if _, err := step([]byte("r=" + nonce + challenge)); err != nil {
			return
		}
		if last, _ := step([]byte(signature)); last.Done {
			t.Error("the client is satisfied")
		}
	})
}
