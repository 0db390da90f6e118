package auth

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"

	"github.com/towline-mq/towline/internal/amqp"
)

const (
	scramName = amqp.MechanismSCRAM
	// maxNonceSize keeps the challenge within the 512 bytes that a SASL frame may have.
	maxNonceSize = 256
)

// scram is the server's side of RFC 5802, without channel binding.
type scram struct {
	*login
	name, header, nonce string
	// transcript is the first message of each side, which both proofs cover.
	transcript string
}

func (s *scram) step(response []byte) (amqp.Step, error) {
	switch {
	case s.transcript != "":
		return s.verify(string(response))
	case response == nil:
		return amqp.Step{Data: []byte{}}, nil
	default:
		return s.challenge(string(response))
	}
}

// challenge answers "n,[a=NAME],n=NAME,r=NONCE".
func (s *scram) challenge(first string) (amqp.Step, error) {
	fields := strings.Split(first, ",")
	if len(fields) < 4 || !strings.HasPrefix(fields[2], "n=") || !strings.HasPrefix(fields[3], "r=") {
		return s.refuse(scramName, "", errMalformed)
	}
	binding, wanted, escapedName, nonce := fields[0], fields[1], fields[2][2:], fields[3][2:]
	s.name = strings.NewReplacer("=2C", ",", "=3D", "=").Replace(escapedName)
	switch {
	case nonce == "" || len(nonce) > maxNonceSize:
		return s.refuse(scramName, s.name, errMalformed)
	case binding != "n" && binding != "y":
		return s.refuse(scramName, s.name, errors.New("channel binding is not supported"))
	case wanted != "" && wanted != "a="+escapedName:
		return s.refuse(scramName, s.name, errOtherIdentity)
	}
	hash, _ := s.directory.Load().hashOf(s.name)
	s.header, s.nonce = binding+","+wanted+",", nonce+rand.Text()
	challenge := fmt.Sprintf("r=%s,s=%s,i=%d", s.nonce, encode(hash.salt), hash.iterations)
	s.transcript = first[len(s.header):] + "," + challenge
	return amqp.Step{Data: []byte(challenge)}, nil
}

func (s *scram) verify(final string) (amqp.Step, error) {
	owner, signature, err := s.checkProof(final)
	if err != nil {
		return failure(err)
	}
	return s.succeed(scramName, owner, signature)
}

// checkProof answers "c=HEADER,r=NONCE,p=PROOF" with the server's own proof.
func (s *scram) checkProof(final string) (owner *account, signature []byte, err error) {
	covered, encodedProof, _ := strings.Cut(final, ",p=")
	proof, err := base64.StdEncoding.DecodeString(encodedProof)
	if err != nil || len(proof) != sha256.Size || !strings.HasPrefix(covered+",", "c="+encode([]byte(s.header))+",r="+s.nonce+",") {
		s.logFailure(s.peer, scramName, s.name, errMalformed)
		return nil, nil, errMalformed
	}
	hash, owner := s.directory.Load().hashOf(s.name)
	signed := s.transcript + "," + covered
	err = s.attempt(s.ctx, s.peer, scramName, s.name, func(context.Context) error {
		subtle.XORBytes(proof, proof, sign(hash.storedKey, signed))
		if storedKey := sha256.Sum256(proof); !hmac.Equal(storedKey[:], hash.storedKey) {
			return errCredentials
		}
		return nil
	})
	if err != nil {
		return nil, nil, err
	}
	return owner, []byte("v=" + encode(sign(hash.serverKey, signed))), nil
}
