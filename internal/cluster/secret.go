package cluster

import (
	"crypto/ed25519"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"math/big"
)

// The salts and the rounds are part of the protocol.
const (
	secretSalt   = "towline cluster"
	digestSalt   = "towline configuration"
	secretRounds = 100_000
)

var errWrongSecret = mismatch("it has another cluster.secret")

// stretch derives a key from the secret. Each use has a salt of its own.
func stretch(secret, salt string) ([]byte, error) {
	key, err := pbkdf2.Key(sha256.New, secret, []byte(salt), secretRounds, ed25519.SeedSize)
	if err != nil {
		return nil, fmt.Errorf("cluster.secret: %w", err)
	}
	return key, nil
}

// tlsFor returns both ends' settings. The secret gives a key, and a member is whoever holds that key.
func tlsFor(secret string) (*tls.Config, error) {
	seed, err := stretch(secret, secretSalt)
	if err != nil {
		return nil, err
	}
	key := ed25519.NewKeyFromSeed(seed)
	public, _ := key.Public().(ed25519.PublicKey)
	template := &x509.Certificate{SerialNumber: big.NewInt(1)}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, key)
	if err != nil {
		return nil, fmt.Errorf("cluster.secret: %w", err)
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
