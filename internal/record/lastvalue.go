package record

import "github.com/towline-mq/towline/internal/queue"

// lastValue writes the key as a text, the time and whether that is scheduled.
func (e encoder) lastValue(v *queue.LastValue) encoder {
	return e.bytes(v.Key[:]).signed(v.From).flag(v.Scheduled)
}

func (d *decoder) lastValue() (read queue.LastValue) {
	copy(read.Key[:], d.bytes())
	read.From = d.signed()
	read.Scheduled = d.flag()
	return read
}

// entryKeys writes, for each entry of a publication, whether its key is the description's, and if not that as a text.
func (e encoder) entryKeys(p *Publication) encoder {
	for _, key := range p.LastValueKeys {
		same := key == p.Message.LastValue.Key
		e = e.flag(same)
		if !same {
			e = e.bytes(key[:])
		}
	}
	return e
}

func (d *decoder) entryKeys(p *Publication) {
	for range p.Entries {
		var key queue.LastValueKey
		if d.flag() {
			key = p.Message.LastValue.Key
		} else {
			copy(key[:], d.bytes())
		}
		p.LastValueKeys = append(p.LastValueKeys, key)
	}
}

// BeginLastValues gives the description its first key, and every entry a zero one.
func (p *Publication) BeginLastValues(first queue.LastValueKey) {
	described := &p.Message
	due := described.Attempts.Due
	described.LastValue = queue.LastValue{Key: first, From: max(described.Arrived, due, 1), Scheduled: due != 0}
	p.LastValueKeys = append(p.LastValueKeys[:0], make([]queue.LastValueKey, len(p.Entries))...)
}
