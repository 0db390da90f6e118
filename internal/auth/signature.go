package auth

import (
	"context"
	"crypto/rand"
	"errors"
)

// Signature reports whether a request was signed with a secret key.
type Signature func(secretKey string) bool

// ErrSignature is all that a peer is told of a failed signature, whatever the cause.
var ErrSignature = errors.New("wrong access key or signature; the access key is a user's name, and that user needs a secret_key")

// signatureFault is why a signature has failed, for the log. It is throttled as a wrong password is.
type signatureFault string

const (
	errWrongSignature signatureFault = "wrong access key or signature"
	errNoSecretKey    signatureFault = "the user has no secret_key, and a password's hash cannot check a signature; " +
		"add one to its [[user]] table, as 'towline user --secret-key' prints it"
)

func (f signatureFault) Error() string { return string(f) }
func (signatureFault) Unwrap() error   { return errCredentials }

// decoyKey makes a name without a secret key cost as much as one that has it.
var decoyKey = rand.Text()

// LogInSigned is LogIn for a peer that signs its requests. It blocks for a while if the signature is wrong.
func (a *Authority) LogInSigned(ctx context.Context, peer Peer, mechanism, name string, signedWith Signature) (*User, error) {
	now := a.directory.Load()
	if len(now.Accounts) == 0 {
		return a.LogIn(ctx, peer, mechanism, "", "")
	}
	owner := now.byName[name]
	err := a.attempt(ctx, peer, mechanism, name, func(context.Context) error {
		switch {
		case owner.hasSigned(signedWith):
			return nil
		case owner != nil && owner.SecretKey == "":
			return errNoSecretKey
		default:
			return errWrongSignature
		}
	})
	if errors.Is(err, errCredentials) {
		return nil, ErrSignature
	}
	if err != nil {
		return nil, err
	}
	a.logLogin(peer, mechanism, owner.User)
	return owner.User, nil
}

// HasSigned checks a later request of a user who has logged in. It neither waits nor logs, so a caller that
// gets false must have LogInSigned refuse the request.
func (a *Authority) HasSigned(user *User, name string, signedWith Signature) bool {
	now := a.directory.Load()
	return len(now.Accounts) == 0 || (name == user.Name() && now.byName[name].hasSigned(signedWith))
}

// hasSigned takes a nil account too.
func (a *account) hasSigned(signedWith Signature) bool {
	if a == nil || a.SecretKey == "" {
		signedWith(decoyKey)
		return false
	}
	return signedWith(a.SecretKey)
}
