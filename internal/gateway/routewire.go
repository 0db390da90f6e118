package gateway

import (
	"crypto/sha256"
	"encoding/binary"
	"slices"
	"strings"
	"time"

	"github.com/towline-mq/towline/internal/amqp"
	"github.com/towline-mq/towline/internal/engine"
)

// The wire between brokers, which docs/routing.md describes.
const (
	// routeVersion is a capability of connections. A broker offers each version that it speaks.
	routeVersion amqp.Symbol = "towline:route:1"
	// routeReplies is the capability of a target that sends replies back over the connection.
	routeReplies amqp.Symbol = "towline:route:replies"
	// routeLink is the capability that the links of a route desire.
	routeLink amqp.Symbol = "towline:route"
	// routeFormat is the message format of a lane: "Tow", and version 1.
	routeFormat   uint32 = 0x546f7701
	advertAddress        = "$route"

	// Properties of the answer to a lane's attach.
	maxSizeProperty amqp.Symbol = "towline:max-message-size"
	resumeProperty  amqp.Symbol = "towline:resume"
	offsetProperty  amqp.Symbol = "towline:offset"
)

// The limits of routes that are not configured. docs/routing.md states each.
const (
	// laneCredit bounds a lane's unconfirmed messages. Their bytes wait only in the sockets.
	laneCredit = 1 << 16
	// routeIdleTimeout is the longest that a target may be silent.
	routeIdleTimeout = 20 * time.Second
	// A lane that is refused for now rests between these two, longer each time that it gets nowhere.
	shortestRest = 10 * time.Millisecond
	longestRest  = 2 * time.Second
	// A lane that has been idle for one whole sweepInterval is detached.
	sweepInterval = 30 * time.Second
	// advertInterval is the least time between two adverts.
	advertInterval = 50 * time.Millisecond
	// A broker keeps maxPartials broken transfers, each for partialLifetime.
	maxPartials     = 64
	partialLifetime = 30 * time.Minute
)

func isRouteLink(attach *amqp.Attach) bool {
	return slices.Contains(attach.DesiredCapabilities, routeLink)
}

// isReplyLane reports whether an attach is that of another broker's lane for replies.
func isReplyLane(attach *amqp.Attach) bool {
	if !isRouteLink(attach) || attach.Role != amqp.Sender || attach.Target == nil {
		return false
	}
	name, isQueue := strings.CutPrefix(attach.Target.Address, "queue://")
	return isQueue && engine.IsReplyLane(name)
}

// mayPass is engine.Error.Passing as the sender sees it. The two must agree, since the receiver keeps
// later messages from overtaking only after such a refusal.
func mayPass(refusal *amqp.Error) bool {
	return refusal == nil ||
		refusal.Condition == amqp.ConditionResourceLimitExceeded || refusal.Condition == amqp.ConditionPreconditionFailed
}

// envelope goes in front of each message on a lane.
type envelope struct {
	header []byte
	// offset, unless it is 0, is how much of the body is left out, with all that comes before the body.
	offset int64
}

const maxEnvelopeSize = engine.MaxRouteHeader + 2*binary.MaxVarintLen64

func (e envelope) append(to []byte) []byte {
	to = append(binary.AppendUvarint(to, uint64(len(e.header))), e.header...)
	return binary.AppendUvarint(to, uint64(e.offset))
}

// readEnvelope returns a size of 0 unless data starts with a whole, valid envelope.
func readEnvelope(data []byte) (read envelope, size int) {
	length, start := binary.Uvarint(data)
	if start <= 0 || length > uint64(min(len(data)-start, engine.MaxRouteHeader)) {
		return envelope{}, 0
	}
	end := start + int(length)
	offset, count := binary.Uvarint(data[end:])
	if count <= 0 || int64(offset) < 0 {
		return envelope{}, 0
	}
	return envelope{data[start:end], int64(offset)}, end + count
}

// resumePoint says how much of which message a receiver has. A route header holds the origin's identity
// and the message's number, so within a lane its digest stands for one message for ever.
type resumePoint struct {
	digest [sha256.Size]byte
	offset int64
}

func (r *resumePoint) isFor(header []byte) bool {
	return r.offset > 0 && r.digest == sha256.Sum256(header)
}
