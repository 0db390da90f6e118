package amqp

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"

	"github.com/xdg-go/scram"
)

// MechanismSCRAM is the mechanism of RFC 7677, here without channel binding.
const MechanismSCRAM = "SCRAM-SHA-256"

// The bounds on SCRAM's iteration count. With fewer, a false server could guess the password cheaply from the
// client's proof, and with more it could keep the client computing.
const (
	MinSCRAMIterations = 4096
	MaxSCRAMIterations = 10_000_000
)

// maxSCRAMSalts bounds the derived keys that a client keeps. Each member of a cluster may have its own salt.
const maxSCRAMSalts = 16

// scramClient is the client's side of SCRAM for one exact password.
type scramClient struct {
	user, password string

	// The mutex is held while a key is derived, so that connections that start together derive it once.
	mutex  sync.Mutex
	client *scram.Client // keeps a key for each salt and count
	salts  map[[sha256.Size]byte]struct{}
}

func (s *scramClient) start() Exchange {
	conversation, steps := s.newConversation(), 0
	return func(data []byte) (Step, error) {
		steps++
		switch steps {
		case 1:
			first, err := conversation.Step("")
			return Step{Data: []byte(first)}, err
		case 2:
			proof, err := s.prove(conversation, string(data))
			return Step{Data: []byte(proof)}, err
		default:
			if _, err := conversation.Step(string(data)); err != nil {
				return Step{}, errors.New("the server did not prove that it knows the user's password")
			}
			return Step{Done: true}, nil
		}
	}
}

func (s *scramClient) newConversation() *scram.ClientConversation {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.client == nil || len(s.salts) >= maxSCRAMSalts {
		// The broker compares names byte by byte, so the name is not prepared. Nothing else can fail.
		s.client, _ = scram.SHA256.NewClientUnprepped(s.user, s.password, "")
		s.salts = map[[sha256.Size]byte]struct{}{}
	}
	return s.client.NewConversation()
}

// prove answers "r=NONCE,s=SALT,i=COUNT".
func (s *scramClient) prove(conversation *scram.ClientConversation, challenge string) (string, error) {
	fields := strings.Split(challenge, ",")
	if len(fields) < 3 {
		return "", errors.New("the server's challenge is malformed")
	}
	salt, count := fields[1], strings.TrimPrefix(fields[2], "i=")
	iterations, err := strconv.Atoi(count)
	if err != nil || iterations < MinSCRAMIterations || iterations > MaxSCRAMIterations {
		return "", fmt.Errorf("the server asks for %.20q iterations, and this client takes %d to %d", count, MinSCRAMIterations, MaxSCRAMIterations)
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	proof, err := conversation.Step(challenge)
	if err != nil {
		return "", fmt.Errorf("the server's challenge is malformed: %.100q", err.Error())
	}
	s.salts[sha256.Sum256([]byte(salt+","+count))] = struct{}{}
	return proof, nil
}
