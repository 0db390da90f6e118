package engine

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/towline-mq/towline/internal/message"
	"github.com/towline-mq/towline/internal/store"
	"github.com/towline-mq/towline/internal/topology"
)

// firings is some of a timetable's messages whose time has come, on their way through a Scan.
type firings struct {
	from *timetable
	self topology.BrokerID
	now  int64
	due  []firing
}

// firing is one time of one schedule.
type firing struct {
	position     uint64
	arrived, due int64
	// fired includes this time.
	fired uint32
	body  store.Body

	// The rest is set by prepare.

	// err is why the message could not be read. If it never can be, what is left of it is setAside.
	err      error
	setAside bool
	// send is the copy, or a round, which is a schedule itself.
	send       Send
	sharesBlob bool
	next       int64
	late       bool
}

// prepare reads the messages and makes their copies. It does I/O, and touches nothing of the engine.
func (f *firings) prepare() {
	var view message.View
	for index := range f.due {
		each := &f.due[index]
		each.err = f.prepareOne(each, &view)
		if errors.Is(each.err, store.ErrDamaged) {
			// A member of a cluster gets no directory, since the others have the message whole.
			directory, err := each.body.SetAside()
			each.setAside = directory != "" || err != nil
		}
		each.body.Release()
	}
}

func (f *firings) prepareOne(each *firing, view *message.View) error {
	wire, err := each.body.Bytes()
	if err != nil {
		return err
	}
	malformed := view.Reset(wire)
	schedule, invalid := view.Schedule()
	if err := cmp.Or(malformed, invalid); err != nil {
		return fmt.Errorf("%w: %w", store.ErrDamaged, err)
	}
	each.next, each.late = schedule.Next(each.due, f.now, int64(each.fired))
	each.sharesBlob = each.body.BlobSize() > 0
	if schedule.HasRounds() {
		each.send = Send{Wire: view.AppendRound(nil), Scheduled: true, Due: schedule.RoundStart(f.now)}
	} else {
		err = f.prepareCopy(each, view, &schedule)
	}
	each.send.Durable = true
	each.send.Size = int64(len(each.send.Wire)) + each.body.BlobSize()
	return err
}

func (f *firings) prepareCopy(each *firing, view *message.View, schedule *message.Schedule) error {
	// ActiveMQ's client takes the last number for a sequence, and the rest for its producer.
	scheduleID := fmt.Sprintf("ID:towline-%x-%d:1:1:1", f.self[:8], each.position)
	made := message.Copy{JobID: cmp.Or(view.JobID(), scheduleID), Arrived: each.arrived, Now: f.now}
	if schedule.Cron != "" || schedule.Repeat != 0 {
		made.ID = fmt.Sprintf("%s:%d", scheduleID, each.fired)
	}
	send := &each.send
	send.Wire = view.AppendCopy(nil, &made)
	if err := view.Reset(send.Wire); err != nil {
		return err
	}
	send.Priority = view.Priority()
	send.Partition = view.Partition()
	send.Expires = view.Expiry(f.now)
	send.ClosesGroup = view.ClosesGroup()
	// The groups were checked as the message was sent.
	send.Group, _ = view.GroupID()
	send.Ordering, _ = view.OrderingGroup()
	return nil
}
