package queue

// About what a message that has not been delivered takes in a queue, in bytes.
const (
	plainMessageBytes = 16
	// For a group, an expiry or a size that its entry cannot hold.
	detailedMessageBytes = 56
	delayedMessageBytes  = 112
)

// MessageMemory returns about how much Add will add to Memory, apart from any group that is new.
func MessageMemory(message *Message) int64 {
	size := int64(plainMessageBytes)
	unusual := message.Attempts.Due != 0 || message.Size >= oversize
	if unusual {
		size += delayedMessageBytes
	}
	if unusual || message.Expires != 0 || len(message.Group) > 0 || len(message.Ordering) > 0 {
		size += detailedMessageBytes
	}
	return size
}

// GroupMemory returns what a group takes while it has messages.
func GroupMemory(name []byte) int64 { return lineOverhead + int64(len(name)) }
