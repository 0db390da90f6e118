package amqp

import (
	"slices"
	"sync"
)

// Credentials are a client's user name and password. One value serves all of the client's connections, since
// it remembers the keys that SCRAM derives, and what earlier logins have shown. It is safe for concurrent use.
type Credentials struct {
	user, password string
	forms          []*scramClient // one for each of the PasswordForms

	mutex     sync.Mutex
	form      int // the one to try next
	usedSCRAM bool
}

// NewCredentials returns credentials that no server has seen yet.
func NewCredentials(user, password string) *Credentials {
	c := &Credentials{user: user, password: password}
	for _, form := range PasswordForms(password) {
		c.forms = append(c.forms, &scramClient{user: user, password: form})
	}
	return c
}

// Mechanisms returns the mechanisms for one connection, best first. The connection is private if nobody else
// can read it.
//
// PLAIN sends the password, so it is only for a server without SCRAM. It is left out for good once any server
// has offered SCRAM. Where others could read it, it also gives way to a server's preference for ANONYMOUS,
// which is how a broker without users answers.
func (c *Credentials) Mechanisms(private bool) []Mechanism {
	scram := c.SCRAM()
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.usedSCRAM {
		return []Mechanism{scram, Anonymous()}
	}
	plain := PlainClient(c.user, c.password)
	if !private {
		plain.Declines = prefersAnonymous
	}
	return []Mechanism{scram, plain, Anonymous()}
}

func prefersAnonymous(offered []Symbol) bool {
	position := slices.Index(offered, "ANONYMOUS")
	return position >= 0 && position < slices.Index(offered, "PLAIN")
}

// SCRAM returns the SCRAM-SHA-256 mechanism for one connection. If the server refuses it, the next
// connection tries the password's other form, if there is one.
func (c *Credentials) SCRAM() Mechanism {
	form := c.nextForm()
	return Mechanism{
		Name: MechanismSCRAM,
		Start: func() Exchange {
			c.mutex.Lock()
			c.usedSCRAM = true
			c.mutex.Unlock()
			return c.forms[form].start()
		},
		Refused: func() {
			c.mutex.Lock()
			defer c.mutex.Unlock()
			c.form = (form + 1) % len(c.forms)
		},
	}
}

// InEitherForm runs attempt, which logs in. It runs it once more if the server refused one form of a password
// that has two.
func (c *Credentials) InEitherForm(attempt func() error) error {
	form := c.nextForm()
	err := attempt()
	if err != nil && c.nextForm() != form {
		return attempt()
	}
	return err
}

func (c *Credentials) nextForm() int {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return c.form
}
