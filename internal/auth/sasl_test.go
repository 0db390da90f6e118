package auth

import (
	"context"
	"encoding/base64"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/towline-mq/towline/internal/amqp"
)

// pencil returns an authority with the user of the example in RFC 7677.
func pencil(t testing.TB) *Authority {
	salt, _ := base64.StdEncoding.DecodeString("W22ZaJ0SNY7soEsUEjb6gQ==")
	hash, err := derive("pencil", salt, 4096)
	if err != nil {
		t.Fatal(err)
	}
	return NewAuthority(Rules{Accounts: []Account{{User: NewUser("user"), Password: hash}}}, slog.New(slog.DiscardHandler))
}

func newSCRAM(ctx context.Context, a *Authority) *scram {
	return &scram{login: &login{Authority: a, ctx: ctx, admit: func(*User) {}}}
}

func TestSCRAMGivesTheStandardsExample(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const nonce, proof = "rOprNGfwEbeRWgbNEkqO%hvYDpWUa2RaTCAfuxFIlj)hNlF$k0", "dHzbZapWIk4jUhN+Ute9ytag9zjfMHgsqmmiz7AndVQ="
		finish := func(final string, replaceNonce bool) (amqp.Step, error) {
			s := newSCRAM(t.Context(), pencil(t))
			if _, err := s.step([]byte("n,,n=user,r=rOprNGfwEbeRWgbNEkqO")); err != nil {
				t.Fatal(err)
			}
			if replaceNonce {
				s.transcript, s.nonce = strings.Replace(s.transcript, s.nonce, nonce, 1), nonce
			}
			return s.step([]byte(final))
		}
		const final = "c=biws,r=" + nonce + ",p=" + proof
		if step, err := finish(final, true); err != nil || !step.Done || string(step.Data) != "v=6rriTRBi23WpRR/wtup+mMhUZUn/dB5nLTJRsjl95G4=" {
			t.Errorf("got %+v, %v", step, err)
		}
		if _, err := finish(final, false); err == nil {
			t.Error("a recorded exchange was accepted again")
		}
		if _, err := finish(strings.Replace(final, "p=d", "p=e", 1), true); !errors.Is(err, errCredentials) {
			t.Errorf("a wrong proof: %v", err)
		}
	})
}

func TestSCRAMChallengesAnUnknownUserLikeAKnownOne(t *testing.T) {
	saltAndCount := func(name string) string {
		step, err := newSCRAM(t.Context(), pencil(t)).step([]byte("n,,n=" + name + ",r=x"))
		if err != nil {
			t.Fatal(err)
		}
		_, rest, _ := strings.Cut(string(step.Data), ",")
		return rest
	}
	known, unknown := saltAndCount("user"), saltAndCount("ann")
	if len(unknown) != len(known) || !strings.HasSuffix(unknown, ",i=4096") || unknown != saltAndCount("ann") || unknown == saltAndCount("bob") {
		t.Errorf("a known user gets %q, and an unknown one %q", known, unknown)
	}
}

func TestAFailureHoldsUpOnlyItsNameFromItsNetwork(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := pencil(t)
		timed := func(ctx context.Context, address, name, password string) (time.Duration, error) {
			began := time.Now()
			_, err := a.checkPassword(ctx, Peer{Address: address}, "PLAIN", name, password)
			return time.Since(began), err
		}
		// The guesser hangs up rather than wait for the answer.
		impatient, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		_, _ = timed(impatient, "[2001:db8::1]:1", "user", "guess")
		if took, err := timed(t.Context(), "[2001:db8:0:1::1]:1", "user", "pencil"); took != 0 || err != nil {
			t.Errorf("from another network: %v, %v", took, err)
		}
		if took, err := timed(t.Context(), "[2001:db8::2]:2", "user", "pencil"); took != failureDelay-time.Millisecond || err != nil {
			t.Errorf("from the same network: %v, %v", took, err)
		}

		results := make([]error, 30)
		var guesses sync.WaitGroup
		for index := range results {
			guesses.Go(func() { _, results[index] = timed(t.Context(), "192.0.2.1:1", "ann", "guess") })
		}
		synctest.Wait()
		if took, err := timed(t.Context(), "192.0.2.1:1", "user", "pencil"); took != 0 || err != nil {
			t.Errorf("another user: %v, %v", took, err)
		}
		guesses.Wait()
		answered := 0
		for _, err := range results {
			if !errors.Is(err, errBusy) {
				answered++
			}
		}
		if most := int(maxWait/failureDelay) + 1; answered > most || len(a.turns.byKey) > 0 {
			t.Errorf("%d guesses were answered, of at most %d, and %d turns are left", answered, most, len(a.turns.byKey))
		}
	})
}

func TestANetworkThatTriesManyNamesHasOnePlaceInTheLineForHashing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := pencil(t)
		a.hashing = make(chan struct{}, 1)
		a.hashing <- struct{}{}
		var logins sync.WaitGroup
		for _, name := range []string{"ann", "bob", "cy"} {
			logins.Go(func() { _, _ = a.checkPassword(t.Context(), Peer{Address: "192.0.2.1:1"}, "PLAIN", name, "guess") })
		}
		synctest.Wait()
		logins.Go(func() {
			if _, err := a.checkPassword(t.Context(), Peer{Address: "192.0.2.2:1"}, "PLAIN", "user", "pencil"); err != nil {
				t.Error(err)
			}
		})
		synctest.Wait()
		// The test joins the line third, and stays.
		logins.Go(func() { a.hashing <- struct{}{} })
		synctest.Wait()
		<-a.hashing
		logins.Wait()
	})
}

func FuzzOnlyThePasswordLogsIn(f *testing.F) {
	for _, seed := range []string{"", "\x00user\x00", "root\x00user\x00pencil", "n,,n=user,r=x", "p=tls,,n=user,r=x", "n,a=root,n=user,r=x", ",,,"} {
		f.Add([]byte(seed), []byte("c=biws,r=x,p="))
	}
	a := pencil(f)
	f.Fuzz(func(t *testing.T, first, second []byte) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		admit := func(*User) {
			if !strings.Contains(string(first)+string(second), "\x00user\x00pencil") || strings.HasPrefix(string(first), "root\x00") {
				t.Error("logged in")
			}
		}
		for _, mechanism := range a.Mechanisms(ctx, Peer{}, admit) {
			exchange := mechanism.Start()
			if step, err := exchange(first); err == nil && !step.Done {
				_, _ = exchange(second)
			}
		}
	})
}
