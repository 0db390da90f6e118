package transcode

import (
	"math"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/message"
	"github.com/towline-mq/towline/internal/rocketmq"
)

// delay has the properties that can put a message off. The first that is set counts, and a level of 0 is none.
type delay struct{ level, seconds, millis, at []byte }

func (d *delay) note(name, value []byte) {
	switch string(name) {
	case rocketmq.DelayLevelProperty:
		d.level = value
	case rocketmq.DelaySecondsProperty:
		d.seconds = value
	case rocketmq.DelayMillisProperty:
		d.millis = value
	case rocketmq.DeliverAtProperty:
		d.at = value
	}
}

// due returns the time at which the message becomes visible, or 0 for at once.
func (d *delay) due(now int64) (due int64, refusal *broker.Error) {
	var level, number int64
	if d.level != nil {
		level, refusal = parseNumber(rocketmq.DelayLevelProperty, d.level, math.MinInt32, math.MaxInt32)
	}
	switch {
	case refusal != nil:
	case level > 0:
		due = now + rocketmq.DelayMillis(level)
	case d.seconds != nil:
		number, refusal = parseNumber(rocketmq.DelaySecondsProperty, d.seconds, -message.MaxTime, message.MaxTime)
		due = now + 1000*number
	case d.millis != nil:
		number, refusal = parseNumber(rocketmq.DelayMillisProperty, d.millis, -message.MaxTime, message.MaxTime)
		due = now + number
	case d.at != nil:
		due, refusal = parseNumber(rocketmq.DeliverAtProperty, d.at, -message.MaxTime, message.MaxTime)
	}
	if due <= now {
		return 0, refusal
	}
	return min(due, message.MaxTime), refusal
}
