package auth

import (
	"context"
	"errors"
	"strings"

	"github.com/towline-mq/towline/internal/amqp"
)

// login is one connection's authentication.
type login struct {
	*Authority
	ctx   context.Context
	peer  Peer
	admit func(*User)
}

// Mechanisms returns the SASL mechanisms to offer a peer, best first. The one that succeeds calls admit.
// Their exchanges can block for seconds, or until ctx ends.
//
// A broker without users takes any credentials, so that a client that has some connects unchanged.
func (a *Authority) Mechanisms(ctx context.Context, peer Peer, admit func(*User)) (offer []amqp.Mechanism) {
	l, now := &login{Authority: a, ctx: ctx, peer: peer, admit: admit}, a.directory.Load()
	add := func(name amqp.Symbol, exchange amqp.Exchange) {
		offer = append(offer, amqp.Mechanism{Name: name, Start: func() amqp.Exchange { return exchange }})
	}
	if len(now.Accounts) == 0 {
		add("ANONYMOUS", l.anonymous)
		add("PLAIN", l.anonymous)
		return offer
	}
	// Clients prefer EXTERNAL whenever they have a certificate, so it is offered only if it would work.
	if now.ownerOf(peer.Certificate) != nil {
		add("EXTERNAL", l.external)
	}
	add(scramName, (&scram{login: l}).step)
	add("PLAIN", l.plain)
	if now.Anonymous != nil {
		add("ANONYMOUS", l.anonymous)
	}
	return offer
}

func (l *login) anonymous([]byte) (amqp.Step, error) {
	user := l.Anonymous()
	if user == nil {
		return l.refuse("ANONYMOUS", "", errors.New("the broker takes no anonymous clients"))
	}
	l.admit(user)
	return amqp.Step{Done: true}, nil
}

var errOtherIdentity = errors.New("a user cannot act as another")

func (l *login) external(wanted []byte) (amqp.Step, error) {
	owner := l.directory.Load().ownerOf(l.peer.Certificate)
	if owner == nil {
		return l.refuse("EXTERNAL", "", errors.New("the certificate is no user's"))
	}
	if name := string(wanted); name != "" && name != owner.User.Name() && name != owner.CertificateName {
		return l.refuse("EXTERNAL", owner.User.Name(), errOtherIdentity)
	}
	return l.succeed("EXTERNAL", owner, nil)
}

func (l *login) plain(response []byte) (amqp.Step, error) {
	if response == nil {
		return amqp.Step{Data: []byte{}}, nil // an empty challenge asks for it
	}
	fields := strings.Split(string(response), "\x00")
	if len(fields) != 3 {
		return l.refuse("PLAIN", "", errMalformed)
	}
	wanted, name, password := fields[0], fields[1], fields[2]
	if wanted != "" && wanted != name {
		return l.refuse("PLAIN", name, errOtherIdentity)
	}
	owner, err := l.checkPassword(l.ctx, l.peer, "PLAIN", name, password)
	if err != nil {
		return failure(err)
	}
	return l.succeed("PLAIN", owner, nil)
}

func (l *login) succeed(mechanism string, owner *account, data []byte) (amqp.Step, error) {
	l.logLogin(l.peer, mechanism, owner.User)
	l.admit(owner.User)
	return amqp.Step{Done: true, Identity: owner.User.Name(), Data: data}, nil
}

var errMalformed = errors.New("the client's response is malformed")

// refuse is for a failure that tells nothing of any password, and so need not be slow.
func (l *login) refuse(mechanism, name string, cause error) (amqp.Step, error) {
	l.logFailure(l.peer, mechanism, name, cause)
	return failure(cause)
}

func failure(cause error) (amqp.Step, error) {
	if errors.Is(cause, errBusy) {
		return amqp.Step{Code: amqp.SASLSystemTemporary}, cause
	}
	return amqp.Step{}, cause
}
