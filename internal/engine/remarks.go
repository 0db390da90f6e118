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

// ChargeRemarks keeps the broker's total of remarks.
func (d *destination) ChargeRemarks(bytes int64) { d.engine.remarkMemory += bytes }

// hasRoomForRemarks holds remarks to an eighth of the indexes' memory. Consumers
// add them whatever the memory, and must not be able to stop every send.
func (e *Engine) hasRoomForRemarks() bool { return e.remarkMemory < e.Memory/8 }

// boundRemarks returns the part of a settlement's remarks that is kept, in memory of its own. Its
// annotations include those that the message has gained before. After an error it has no annotations.
func (e *Engine) boundRemarks(source *destination, position uint64, said *queue.Remarks) (*queue.Remarks, *broker.Error) {
	if said == nil {
		return nil, nil
	}
	if len(said.Annotations) == 0 {
		return queue.NewRemarks(nil, e.boundRejection(said.Rejection)), nil
	}
	earlier := source.queue.AttemptsOf(position).Annotations()
	merged, err := message.MergeAnnotations(earlier, said.Annotations, maxAnnotationsSize)
	switch {
	case err != nil:
		return nil, broker.Refuse(broker.Invalid, "the annotations of a modified message of the %s were not kept: %v", source, err)
	case len(merged) > len(earlier) && !e.hasRoomForRemarks():
		return nil, broker.Refuse(broker.LimitExceeded,
			"the annotations of a modified message of the %s were not kept: consumers' annotations take their share of the memory (limits.memory)", source)
	}
	return queue.NewRemarks(merged, queue.Rejection{}), nil
}

func (e *Engine) boundRejection(given queue.Rejection) queue.Rejection {
	kept := queue.Rejection{Condition: textPrefix(given.Condition, maxConditionSize), Description: textPrefix(given.Description, maxDescriptionSize)}
	if len(kept.Description) > len(descriptionLeftOut) && !e.hasRoomForRemarks() {
		kept.Description = descriptionLeftOut
	}
	return kept
}

// textPrefix copies the whole characters among a text's first bytes.
func textPrefix(text string, size int) string {
	return strings.Clone(strings.ToValidUTF8(text[:min(len(text), size)], ""))
}

// settleWithRemarks ends a delivery outside a transaction, with remarks that boundRemarks has passed.
func (e *Engine) settleWithRemarks(consumer *Consumer, position uint64, settlement Settlement) {
	from, remarks := consumer.source.queue, settlement.Remarks
	switch {
	case remarks == nil:
	case settlement.Outcome == queue.Reject:
		from.Reject(consumer.at, position, remarks.Rejection, e.now)
		return
	case len(remarks.Annotations) > 0 && consumer.at.Holds(position):
		from.Annotate(position, remarks.Annotations)
	}
	from.Settle(consumer.at, position, settlement.Outcome, settlement.Bar, e.now)
}

// remarks writes the annotations, the condition and the description.
func (e encoder) remarks(r *queue.Remarks) encoder {
	return e.bytes(r.Annotations).text(r.Rejection.Condition).text(r.Rejection.Description)
}

func (d *decoder) remarks() *queue.Remarks {
	annotations := append([]byte(nil), d.bytes()...)
	return queue.NewRemarks(annotations, queue.Rejection{Condition: d.text(), Description: d.text()})
}
