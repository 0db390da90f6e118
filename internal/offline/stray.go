package offline

import (
	"time"

	"github.com/towline-mq/towline/internal/message"
)

// Adopt implements store.Survivor. It declines a message that is not
// persistent, and a large one's headers, whose body it could only guess at.
func (s *survivor) Adopt(id uint64, wire []byte) ([]byte, error) {
	var view message.View
	if view.Reset(wire) != nil || !view.Durable() || view.BodyOffset() >= len(wire) {
		return nil, nil
	}
	if s.unplaced == 0 {
		for known := range s.names {
			s.unplaced = max(s.unplaced, known)
		}
		s.unplaced++
		if err := s.addStandIn(s.unplaced, "unplaced"); err != nil {
			return nil, err
		}
	}
	flags, groups := uint64(min(view.Priority(), 9)), []byte(nil)
	if group, _ := view.GroupID(); len(group) > 0 {
		flags, groups = flags|hasGroup, appendText(groups, group)
	}
	if group, _ := view.OrderingGroup(); len(group) > 0 {
		flags, groups = flags|hasOrdering, appendText(groups, group)
	}
	data := append(record(recordPublish, flags, id, uint64(time.Now().Unix()), uint64(len(wire))), groups...)
	// It is durable, has no duplicate key, enters one queue and is from no route.
	return append(data, record(1, 0, 1, s.unplaced<<1, 0)...), nil
}

func appendText(data, text []byte) []byte {
	return append(append(data, record(uint64(len(text)))...), text...)
}
