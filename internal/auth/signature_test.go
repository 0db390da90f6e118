package auth

import (
	"errors"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func signedWith(secret string) Signature { return func(key string) bool { return key == secret } }

func TestEveryFailedSignatureLooksAlikeToThePeerAndNotInTheLog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		rules := Rules{Accounts: []Account{{User: NewUser("shop"), SecretKey: "opensesame"}, {User: NewUser("ann"), Password: new(PasswordHash)}}}
		a := NewAuthority(rules, slog.New(slog.NewTextHandler(&log, nil)))
		for _, each := range []struct{ name, secret, logged string }{
			{"shop", "guess", "wrong access key or signature"}, {"ann", "", "towline user --secret-key"}, {"nobody", decoyKey, "user=(unknown)"},
		} {
			log.Reset()
			began := time.Now()
			user, err := a.LogInSigned(t.Context(), Peer{}, "ROCKETMQ", each.name, signedWith(each.secret))
			if user != nil || !errors.Is(err, ErrSignature) || time.Since(began) != failureDelay {
				t.Errorf("%s got %v, %v after %v", each.name, user, err, time.Since(began))
			}
			if text := log.String(); !strings.Contains(text, each.logged) || strings.Contains(text, "opensesame") {
				t.Errorf("the log of %s is %q", each.name, text)
			}
		}
	})
}

func TestALaterRequestNeedsTheUsersPresentSecretKey(t *testing.T) {
	rules := Rules{Accounts: []Account{{User: NewUser("shop"), SecretKey: "first"}, {User: NewUser("bank"), SecretKey: "other"}}}
	a := NewAuthority(rules, slog.New(slog.DiscardHandler))
	user, err := a.LogInSigned(t.Context(), Peer{}, "ROCKETMQ", "shop", signedWith("first"))
	if err != nil || !a.HasSigned(user, "shop", signedWith("first")) {
		t.Fatalf("the right key is refused: %v", err)
	}
	if a.HasSigned(user, "bank", signedWith("other")) {
		t.Error("another user's signature counts")
	}
	rules.Accounts[0].SecretKey = "second"
	a.SetRules(rules)
	if a.HasSigned(user, "shop", signedWith("first")) || !a.HasSigned(user, "shop", signedWith("second")) {
		t.Error("the key from before the reload counts")
	}
}
