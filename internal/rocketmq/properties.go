package rocketmq

import (
	"bytes"
	"iter"
	"math"
)

// MaxPropertiesSize is the most that a message's properties take, with their separators.
const MaxPropertiesSize = math.MaxInt16

// Properties are a name, nameEnd, a value and valueEnd, repeated. Nothing is escaped.
const (
	nameEnd  = 1
	valueEnd = 2
)

// The properties that mean something to a broker.
const (
	UniqueKeyProperty = "UNIQ_KEY"
	WaitProperty      = "WAIT"
	ClusterProperty   = "CLUSTER"

	DelayLevelProperty   = "DELAY"
	DelaySecondsProperty = "TIMER_DELAY_SEC"
	DelayMillisProperty  = "TIMER_DELAY_MS"
	DeliverAtProperty    = "TIMER_DELIVER_MS"

	HalfProperty          = "TRAN_MSG"
	ProducerGroupProperty = "PGROUP"
	ImmunityProperty      = "CHECK_IMMUNITY_TIME_IN_SECONDS"

	// A request has these, and its reply the same. The wait is in milliseconds.
	RequesterProperty   = "REPLY_TO_CLIENT"
	CorrelationProperty = "CORRELATION_ID"
	ReplyWaitProperty   = "TTL"

	OriginIDProperty = "ORIGIN_MESSAGE_ID"
)

// Properties yields each name and value. As in Java, an entry counts only if it has both.
func Properties(encoded []byte) iter.Seq2[[]byte, []byte] {
	return func(yield func(name, value []byte) bool) {
		for len(encoded) > 0 {
			var entry []byte
			entry, encoded, _ = bytes.Cut(encoded, []byte{valueEnd})
			name, value, _ := bytes.Cut(entry, []byte{nameEnd})
			if len(name) > 0 && len(value) > 0 && !yield(name, value) {
				return
			}
		}
	}
}

// Property returns one value, or nil.
func Property(encoded []byte, wanted string) []byte {
	for name, value := range Properties(encoded) {
		if string(name) == wanted {
			return value
		}
	}
	return nil
}

// AppendProperty appends an entry, neither part of which may have a separator.
func AppendProperty[N, V string | []byte](encoded []byte, name N, value V) []byte {
	encoded = append(append(encoded, name...), nameEnd)
	return append(append(encoded, value...), valueEnd)
}

// HasSeparator reports whether a text has either separator.
func HasSeparator(text []byte) bool {
	return bytes.IndexByte(text, nameEnd) >= 0 || bytes.IndexByte(text, valueEnd) >= 0
}

// EndsValue reports whether a text has the separator that follows a value.
func EndsValue(text []byte) bool { return bytes.IndexByte(text, valueEnd) >= 0 }

// delaySeconds has the delay of each level, from 1.
var delaySeconds = [...]int64{1, 5, 10, 30, 60, 120, 180, 240, 300, 360, 420, 480, 540, 600, 1200, 1800, 3600, 7200}

// MaxDelayLevel is the last level.
const MaxDelayLevel = int64(len(delaySeconds))

// DelayMillis returns the delay of a level. A level below the first has none, and one above the last has the last's.
func DelayMillis(level int64) int64 {
	if level < 1 {
		return 0
	}
	return 1000 * delaySeconds[min(level, MaxDelayLevel)-1]
}
