package engine

import (
	"strings"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/message"
	"github.com/towline-mq/towline/internal/queue"
)

// The limits on what consumers say of a message, in bytes. docs/limits.md states each.
const (
	maxConditionSize   = 128
	maxDescriptionSize = 1024
	maxAnnotationsSize = 8 << 10
)

// descriptionLeftOut stands for a description while remarks take their share of the memory.
const descriptionLeftOut = "(left out: limits.memory)"

// boundRemarks returns the part of a settlement's remarks that is kept, in memory of its own. Its
// annotations include those that the message has gained before. After an error it has no annotations.
func boundRemarks(said *queue.Remarks, source *backlog, position uint64, memory *memoryBudget) (*queue.Remarks, *broker.Error) {
	if said == nil {
		return nil, nil
	}
	if len(said.Annotations) == 0 {
		return queue.NewRemarks(nil, boundRejection(said.Rejection, memory)), nil
	}
	earlier := source.queue.AttemptsOf(position).Annotations()
	merged, err := message.MergeAnnotations(earlier, said.Annotations, maxAnnotationsSize)
	switch {
	case err != nil:
		return nil, broker.Refuse(broker.Invalid, "the annotations of a modified message of the %s were not kept: %v", source, err)
	case len(merged) > len(earlier) && !memory.hasRoomForRemarks():
		return nil, broker.Refuse(broker.LimitExceeded,
			"the annotations of a modified message of the %s were not kept: consumers' annotations take their share of the memory (limits.memory)", source)
	}
	return queue.NewRemarks(merged, queue.Rejection{}), nil
}

func boundRejection(given queue.Rejection, memory *memoryBudget) queue.Rejection {
	kept := queue.Rejection{Condition: textPrefix(given.Condition, maxConditionSize), Description: textPrefix(given.Description, maxDescriptionSize)}
	if len(kept.Description) > len(descriptionLeftOut) && !memory.hasRoomForDescriptions() {
		kept.Description = descriptionLeftOut
	}
	return kept
}

// textPrefix copies the whole characters among a text's first bytes.
func textPrefix(text string, size int) string {
	return strings.Clone(strings.ToValidUTF8(text[:min(len(text), size)], ""))
}

// settleInQueue ends a delivery, with remarks that boundRemarks has passed.
func (c *Consumer) settleInQueue(position uint64, settlement *Settlement, now int64) {
	c.source.refreshPolicy()
	from, remarks := c.source.queue, settlement.Remarks
	if remarks != nil && settlement.Outcome == queue.Reject {
		from.Reject(c.at, position, remarks.Rejection, now)
		return
	}
	if remarks != nil && len(remarks.Annotations) > 0 && c.at.Holds(position) {
		from.Annotate(position, remarks.Annotations)
	}
	from.Settle(c.at, position, settlement.Outcome, settlement.Bar, now)
}
