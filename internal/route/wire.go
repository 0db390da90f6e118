package route

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/towline-mq/towline/internal/amqp"
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/core"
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
	// maxLaneLinks bounds the lanes that have a link at once, in each direction of a connection.
	maxLaneLinks = 1 << 14
	// minLaneLinks is how many of those are had however short memory is.
	minLaneLinks = 4
	// laneLinkSize is about the memory of either end of one, without its producer or its consumer.
	laneLinkSize = 1024
	// maxUnanswered bounds the attaches on their way. A broker ends a connection that is 256 links over its limit.
	maxUnanswered = 192
	// While lanes wait for a link, one that has had its link for a whole turnLength is asked to give it up.
	turnLength = 100 * time.Millisecond
	// patientTurns is how often a lane is asked before it gives up a link on which it has sent nothing.
	patientTurns = 20
	// advertInterval is the least time between two adverts.
	advertInterval = 50 * time.Millisecond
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
	return isQueue && core.IsReplyLane(broker.Address{Kind: broker.Queue, Name: name})
}

// mayPass is broker.Error.Passing as the sender sees it. The two must agree, since the receiver keeps
// later messages from overtaking only after such a refusal.
func mayPass(refusal *amqp.Error) bool {
	return refusal == nil ||
		refusal.Condition == amqp.ConditionResourceLimitExceeded || refusal.Condition == amqp.ConditionPreconditionFailed
}

// isAboutRoom reports whether an attach was refused because the peer takes no more links for now.
func isAboutRoom(refusal *amqp.Error) bool {
	return refusal != nil && refusal.Condition == amqp.ConditionResourceLimitExceeded
}

// reasonOf gives the peer's or the protocol's own words for an ending.
func reasonOf(cause *amqp.Error) string {
	if cause == nil {
		return "no reason was given"
	}
	return cmp.Or(cause.Description, string(cause.Condition))
}
