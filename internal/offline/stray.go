package offline

import (
	"time"

	"github.com/towline-mq/towline/internal/message"
	"github.com/towline-mq/towline/internal/queue"
	"github.com/towline-mq/towline/internal/record"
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
	adopted := record.Publication{
		Message: queue.Message{Position: id, Size: int64(len(wire)), Arrived: time.Now().UnixMilli(), Priority: min(view.Priority(), 9), Durable: true},
		Entries: []record.Entry{{Queue: s.unplaced}},
	}
	adopted.Message.Group, _ = view.GroupID()
	adopted.Message.Ordering, _ = view.OrderingGroup()
	return adopted.Append(nil), nil
}
