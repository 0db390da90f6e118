package auth

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/x509"
	"errors"
	"log/slog"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// rememberFor is how long a verified password is taken without hashing it again.
const rememberFor = 5 * time.Minute

// Account is a user with the ways to log in as it.
type Account struct {
	User     *User
	Password *PasswordHash // or nil
	// SecretKey checks signed requests, which a hash cannot. It may be "".
	SecretKey string
	// CertificateName is the common name or an alternative name of its client certificates, or "".
	CertificateName string
}

// Rules says who is let in.
type Rules struct {
	Accounts []Account
	// Anonymous is whoever does not log in, or nil if all must.
	Anonymous *User
	// Hosts are the DNS names under which an anonymous web page may see the broker, and Origins the
	// other sites whose pages may use it, as NormalOrigin gives them.
	Hosts, Origins []string
}

// Peer is where a login comes from.
type Peer struct {
	Address   string // HOST:PORT
	Transport string
	// Certificate is the client's, already verified, or nil.
	Certificate *x509.Certificate
}

// Authority checks logins against rules that can be replaced while it runs.
type Authority struct {
	logger    *slog.Logger
	directory atomic.Pointer[directory]
	turns     turns
	// hashing leaves half the processors to clients that are already in.
	hashing chan struct{}
	// hashTurns gives each network one place in the line for hashing, however many names it tries.
	hashTurns  turns
	challenges challenges
}

// directory is one version of the rules.
type directory struct {
	Rules
	byName, byCertificate map[string]*account
	// model is the first password hash, which decoys imitate.
	model *PasswordHash
	// digestKey makes the remembered passwords useless outside this process.
	digestKey []byte
}

type account struct {
	Account
	remembered atomic.Pointer[rememberedPassword]

	mutex  sync.Mutex
	logged loggedLogins
}

type rememberedPassword struct {
	digest []byte
	until  time.Time
}

// The ways in which a login fails.
var (
	errCredentials = errors.New("wrong user name or password")
	errBusy        = errors.New("too many logins are waiting; try again later")
)

// NewAuthority returns an authority that logs each login.
func NewAuthority(rules Rules, logger *slog.Logger) *Authority {
	a := &Authority{logger: logger, hashing: make(chan struct{}, max(runtime.GOMAXPROCS(0)/2, 1))}
	a.SetRules(rules)
	return a
}

// SetRules replaces the rules, and forgets the remembered passwords.
func (a *Authority) SetRules(rules Rules) {
	next := &directory{Rules: rules, byName: map[string]*account{}, byCertificate: map[string]*account{}, digestKey: []byte(rand.Text())}
	for _, each := range rules.Accounts {
		added := &account{Account: each}
		next.byName[each.User.Name()] = added
		if each.CertificateName != "" {
			next.byCertificate[each.CertificateName] = added
		}
		if next.model == nil {
			next.model = each.Password
		}
	}
	a.directory.Store(next)
}

// Anonymous returns the user of a peer that does not log in, or nil if all must.
func (a *Authority) Anonymous() *User { return a.directory.Load().Anonymous }

// Current returns what the rules now make of a user who logged in earlier, or nil if it is gone.
func (a *Authority) Current(user *User) *User {
	now := a.directory.Load()
	if user.Name() == AnonymousName {
		return now.Anonymous
	}
	if found := now.byName[user.Name()]; found != nil {
		return found.User
	}
	return nil
}

// hashOf returns the hash to check a name's password against, and its account unless that is a decoy.
func (d *directory) hashOf(name string) (*PasswordHash, *account) {
	if found := d.byName[name]; found != nil && found.Password != nil {
		return found.Password, found
	}
	if d.model == nil {
		return &PasswordHash{iterations: minIterations, salt: make([]byte, saltSize)}, nil
	}
	return d.model.decoy(name), nil
}

func (d *directory) ownerOf(certificate *x509.Certificate) *account {
	if certificate == nil {
		return nil
	}
	names := slices.Concat([]string{certificate.Subject.CommonName}, certificate.DNSNames, certificate.EmailAddresses)
	for _, uri := range certificate.URIs {
		names = append(names, uri.String())
	}
	for _, name := range names {
		if found := d.byCertificate[name]; found != nil {
			return found
		}
	}
	return nil
}

// checkPassword blocks while the password is hashed, and longer if it is wrong.
func (a *Authority) checkPassword(ctx context.Context, peer Peer, mechanism, name, password string) (*account, error) {
	now := a.directory.Load()
	hash, owner := now.hashOf(name)
	err := a.attempt(ctx, peer, mechanism, name, func(ctx context.Context) error {
		digest := sign(now.digestKey, password)
		if owner != nil && owner.remembers(digest) {
			return nil
		}
		release, err := a.hashTurns.take(ctx, turnKey{network: networkOf(peer.Address)})
		if err != nil {
			return err
		}
		defer release()
		select {
		case a.hashing <- struct{}{}:
			defer func() { <-a.hashing }()
		case <-ctx.Done():
			return errBusy
		}
		if !hash.matches(password) {
			return errCredentials
		}
		owner.remembered.Store(&rememberedPassword{digest: digest, until: time.Now().Add(rememberFor)})
		return nil
	})
	if err != nil {
		return nil, err
	}
	return owner, nil
}

func (a *account) remembers(digest []byte) bool {
	last := a.remembered.Load()
	return last != nil && time.Now().Before(last.until) && hmac.Equal(last.digest, digest)
}

func (a *Authority) logLogin(peer Peer, mechanism string, user *User) {
	a.logger.Info("logged in", "user", user.Name(), "mechanism", mechanism, "peer", peer.Address, "transport", peer.Transport)
}

// logFailure leaves out a name that is no user's, since it may be a password typed in the wrong place.
func (a *Authority) logFailure(peer Peer, mechanism, name string, cause error) {
	if a.directory.Load().byName[name] == nil {
		name = "(unknown)"
	}
	a.logger.Warn("a login failed", "user", name, "mechanism", mechanism, "peer", peer.Address, "transport", peer.Transport, "reason", cause)
}
