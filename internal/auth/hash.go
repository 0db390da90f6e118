package auth

import (
	"crypto/hmac"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"github.com/towline-mq/towline/internal/amqp"
)

const (
	// A SCRAM client pays the iterations at each connect, which is why there are not more.
	defaultIterations = 100_000
	minIterations     = amqp.MinSCRAMIterations
	maxIterations     = amqp.MaxSCRAMIterations
	saltSize          = 16
)

// PasswordHash is a SCRAM-SHA-256 verifier (RFC 7677). It checks a plain password too.
type PasswordHash struct {
	iterations                 int
	salt, storedKey, serverKey []byte
}

// HashPassword returns the text of a new salted hash of the normalised password, in the form of RFC 5803.
func HashPassword(password string) (string, error) {
	salt := make([]byte, saltSize)
	_, _ = rand.Read(salt)
	prepared, _ := amqp.PreparePassword(password)
	hash, err := derive(prepared, salt, defaultIterations)
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("SCRAM-SHA-256$%d:%s$%s:%s", hash.iterations, encode(salt), encode(hash.storedKey), encode(hash.serverKey)), nil
}

// ParsePasswordHash reads what HashPassword wrote. Its error never quotes text, which may be a password.
func ParsePasswordHash(text string) (*PasswordHash, error) {
	malformed := errors.New("is not a whole password hash; make one with 'towline user'")
	parts := regexp.MustCompile(`^SCRAM-SHA-256\$([0-9]{1,9}):([^$]+)\$([^:]+):(.+)$`).FindStringSubmatch(text)
	if parts == nil {
		return nil, malformed
	}
	hash := new(PasswordHash)
	hash.iterations, _ = strconv.Atoi(parts[1])
	for index, field := range []*[]byte{&hash.salt, &hash.storedKey, &hash.serverKey} {
		var err error
		*field, err = base64.StdEncoding.DecodeString(parts[2+index])
		if err != nil {
			return nil, malformed
		}
	}
	if len(hash.salt) < 8 || len(hash.salt) > sha256.Size || len(hash.storedKey) != sha256.Size || len(hash.serverKey) != sha256.Size {
		return nil, malformed
	}
	if hash.iterations < minIterations || hash.iterations > maxIterations {
		return nil, fmt.Errorf("must have from %d to %d iterations", minIterations, maxIterations)
	}
	return hash, nil
}

func derive(password string, salt []byte, iterations int) (*PasswordHash, error) {
	salted, err := pbkdf2.Key(sha256.New, password, salt, iterations, sha256.Size)
	if err != nil {
		return nil, err
	}
	storedKey := sha256.Sum256(sign(salted, "Client Key"))
	return &PasswordHash{iterations: iterations, salt: salt, storedKey: storedKey[:], serverKey: sign(salted, "Server Key")}, nil
}

func (h *PasswordHash) matches(password string) bool {
	return slices.ContainsFunc(amqp.PasswordForms(password), func(form string) bool {
		candidate, err := derive(form, h.salt, h.iterations)
		return err == nil && hmac.Equal(candidate.storedKey, h.storedKey)
	})
}

// decoy returns a hash for a name that has none. It costs the same and, like a real one, shows the same
// salt at every login, even after a restart. No password matches it.
func (h *PasswordHash) decoy(name string) *PasswordHash {
	return &PasswordHash{iterations: h.iterations, salt: sign(h.serverKey, "decoy "+name)[:len(h.salt)]}
}

func sign(key []byte, text string) []byte {
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(text))
	return mac.Sum(nil)
}

func encode(data []byte) string { return base64.StdEncoding.EncodeToString(data) }
