package broker

import "crypto/sha256"

// ProducerID is the digest of a producer's identity. The zero value is none.
type ProducerID [16]byte

// IdentifyProducer includes the user, so that nobody can have another's sends taken for repeats.
func IdentifyProducer(user, identity string) ProducerID {
	scope := sha256.Sum256([]byte(user))
	sum := sha256.Sum256(append(scope[:], identity...))
	return ProducerID(sum[:len(ProducerID{})])
}
