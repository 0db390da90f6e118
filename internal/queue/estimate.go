package queue

// About what the parts of a message that has not been delivered take in a queue, in bytes.
const (
	entryBytes = 13
	// detailBytes is for a group, an expiry or a size that its entry cannot hold.
	detailBytes = 45
	// placeBytes is for each of its lines, and for its expiry, which it probably shares with others.
	placeBytes = 8
	// delayBytes is for a due time, which is probably its own.
	delayBytes = 32
)

// LastValueMemory is about what a LastValue adds to a message's memory.
const LastValueMemory = newestBytes + lastValueBytes

// MessageMemory returns about how much Add will add to Memory, apart from any group that is new.
func MessageMemory(message *Message) int64 {
	var extra int64
	for _, placed := range [...]bool{message.Expires != 0, len(message.Group) > 0, len(message.Ordering) > 0} {
		if placed {
			extra += placeBytes
		}
	}
	if message.Size >= oversize {
		extra += rareBytes
	}
	if extra > 0 {
		extra += detailBytes
	}
	if message.Attempts.Due != 0 {
		extra += delayBytes
	}
	if message.LastValue.IsSet() {
		extra += LastValueMemory
	}
	return entryBytes + readyBytes + extra
}

// GroupMemory returns about what a group takes while it has messages.
func GroupMemory(name []byte) int64 { return lineOverhead + laterBytes + int64(len(name)) }
