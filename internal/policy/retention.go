package policy

import "time"

const (
	// MaxPartitions bounds a topic's partitions.
	MaxPartitions = 256
	// DefaultRetain is for a topic whose clients read by offset, unless a rule sets retain.
	DefaultRetain = 72 * time.Hour
)

// RetainFor returns how long a topic keeps a message that no group waits for.
func (p *Policy) RetainFor(readByOffset bool) time.Duration {
	if readByOffset && !p.RetainIsSet {
		return DefaultRetain
	}
	return p.Retain
}

// RetainsTooMuch reports whether so many retained messages, of so many bytes, are over a bound.
func (p *Policy) RetainsTooMuch(messages, bytes int64) bool {
	return (p.RetainMessages > 0 && messages > p.RetainMessages) || (p.RetainBytes > 0 && bytes > p.RetainBytes)
}
