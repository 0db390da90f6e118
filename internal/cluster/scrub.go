package cluster

import (
	"context"
	"time"
)

const (
	scrubInterval = 24 * time.Hour
	scrubRate     = 100 << 20 // bytes a second
)

// scrub reads every stored message, after the member's start and then daily. A
// follower reads none otherwise, so its damage would show only when the cluster needs it.
func (s *session) scrub() {
	for pause(s.life, time.Until(s.scrubbedAt.Add(scrubInterval))) {
		sink := &slowSink{ctx: s.life, began: time.Now()}
		// Damage fails the store, which ends the session.
		if s.core.Backup(sink) == nil {
			s.scrubbedAt = time.Now()
			s.logger.Info("verified the stored messages", "bytes", sink.bytes, "took", time.Since(sink.began).Round(time.Millisecond))
		} else if !pause(s.life, time.Minute) {
			return
		}
	}
}

// slowSink discards bytes at scrubRate.
type slowSink struct {
	ctx   context.Context
	began time.Time
	bytes int64
}

func (s *slowSink) Write(data []byte) (int, error) {
	s.bytes += int64(len(data))
	if ahead := time.Until(s.began.Add(time.Duration(float64(s.bytes) / scrubRate * float64(time.Second)))); ahead > retryInterval {
		pause(s.ctx, ahead)
	}
	return len(data), s.ctx.Err()
}
