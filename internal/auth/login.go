package auth

import (
	"context"
	"errors"
)

// ErrNoLogin refuses a peer that gives no credentials to a broker that takes no anonymous clients.
var ErrNoLogin = errors.New("this broker needs a login: a user name and password, or a client certificate")

// LogIn checks a login that comes in one step, and can block for seconds, or until ctx ends. mechanism
// names the way for the log. Without a password, a client certificate says who the peer is.
//
// A broker without users takes any credentials, so that a client that has some connects unchanged.
func (a *Authority) LogIn(ctx context.Context, peer Peer, mechanism, name, password string) (*User, error) {
	now := a.directory.Load()
	owner := now.ownerOf(peer.Certificate)
	switch {
	case owner != nil && password == "" && (name == "" || name == owner.User.Name()):
	case name != "" && len(now.Accounts) > 0:
		var err error
		owner, err = a.checkPassword(ctx, peer, mechanism, name, password)
		if err != nil {
			return nil, err
		}
	case now.Anonymous != nil:
		return now.Anonymous, nil
	default:
		a.logFailure(peer, mechanism, name, ErrNoLogin)
		return nil, ErrNoLogin
	}
	a.logLogin(peer, mechanism, owner.User)
	return owner.User, nil
}
