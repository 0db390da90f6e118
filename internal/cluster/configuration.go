package cluster

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"time"

	"github.com/towline-mq/towline/internal/core"
	"github.com/towline-mq/towline/internal/replica"
)

var errUnrecorded = errors.New("a majority has not heard of this leader's new configuration, so another leader may undo it: reload the other members too")

// digestOf keys a configuration's fingerprint with the cluster's secret. The digest
// is stored in the roster, where it must not let a reader test guesses at a password.
func (m *Member) digestOf(fingerprint []byte) string {
	const size = 16
	digest := hmac.New(sha256.New, m.digestKey)
	digest.Write(fingerprint)
	return hex.EncodeToString(digest.Sum(nil)[:size])
}

// Configure replaces the settings that can change while the broker runs.
func (m *Member) Configure(members map[string]string, settings core.Settings, fingerprint []byte) {
	m.mutex.Lock()
	m.options.Members, m.options.Core.Settings, m.digest = members, settings, m.digestOf(fingerprint)
	m.mutex.Unlock()
	if s := m.enter(); s != nil {
		defer s.workers.Done()
		s.configure()
	}
}

// AwaitConfiguration returns once a majority knows of a change that this member has loaded as the leader.
func (m *Member) AwaitConfiguration() error {
	s := m.enter()
	if s == nil {
		return nil
	}
	defer s.workers.Done()
	ctx, cancel := context.WithTimeout(s.life, s.patience())
	defer cancel()
	recorded := false
	_ = s.core.Await(ctx, func(r *replica.Replica) bool {
		recorded = !r.Unrecorded()
		return recorded || r.Role() == replica.Retired
	})
	if !recorded {
		return errUnrecorded
	}
	return nil
}

func (s *session) configure() {
	s.configuring.Lock()
	defer s.configuring.Unlock()
	// With the digest read first, the settings are never the older of the two.
	digest := s.ownDigest()
	s.core.Configure(s.coreOptions().Settings)
	s.core.Replicate(func(r *replica.Replica, _ time.Time) { r.Configure(digest) })
}

func (m *Member) ownDigest() string {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	return m.digest
}

// standing judges this member's configuration by the latest roster that it knows.
func (m *Member) standing() replica.Standing { return m.identity().Roster.Standing(m.ownDigest()) }

// startingDigest is the digest while the member runs without a session, which would tell the others itself.
func (m *Member) startingDigest() string {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if m.session != nil || m.stopping.Err() != nil {
		return ""
	}
	return m.digest
}
