package cluster

import (
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"math/big"
)

// The salt, the rounds and the label are part of the protocol.
const (
	secretSalt   = "towline cluster"
	secretRounds = 100_000
	digestLabel  = "towline configuration"
)

var errWrongSecret = mismatch("it has another cluster.secret")

// keys is all that comes from the cluster's secret.
type keys struct {
	tls       *tls.Config
	digestKey []byte
}

// keysOf stretches the secret once, since that is slow by design.
func keysOf(secret string) (derived keys, err error) {
	seed, err := pbkdf2.Key(sha256.New, secret, []byte(secretSalt), secretRounds, ed25519.SeedSize)
	if err != nil {
		return keys{}, err
	}
	if derived.digestKey, err = hkdf.Expand(sha256.New, seed, digestLabel, sha256.Size); err != nil {
		return keys{}, err
	}
	derived.tls, err = tlsFor(seed)
	return derived, err
}

// tlsFor returns both ends' settings. The seed gives a key, and a member is whoever holds that key.
func tlsFor(seed []byte) (*tls.Config, error) {
	key := ed25519.NewKeyFromSeed(seed)
	public, _ := key.Public().(ed25519.PublicKey)
	template := &x509.Certificate{SerialNumber: big.NewInt(1)}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, key)
	if err != nil {
		return nil, err
	}
	return &tls.Config{
		MinVersion: tls.VersionTLS13, SessionTicketsDisabled: true, DynamicRecordSizingDisabled: true,
		Certificates: []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: key}},
		// The handshake proves that the peer holds its certificate's key, and that key is all that counts.
		InsecureSkipVerify: true, ClientAuth: tls.RequireAnyClientCert,
		VerifyConnection: func(state tls.ConnectionState) error {
			if len(state.PeerCertificates) == 0 || !public.Equal(state.PeerCertificates[0].PublicKey) {
				return errWrongSecret
			}
			return nil
		},
	}, nil
}
