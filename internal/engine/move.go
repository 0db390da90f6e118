package engine

import (
	"log/slog"
	"strings"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/queue"
	"github.com/towline-mq/towline/internal/record"
)

// moveWork is what a move costs besides its record: the message leaves one index, and enters another and the table of bodies.
const moveWork = 11

// mover logs the moves of messages from one backlog to another. Each is one
// record, and the body stays where it is, under a second id.
type mover struct {
	settings  *Settings
	logger    *slog.Logger
	clock     *clock
	ids       *idSource
	journal   *journal
	catalog   *catalog
	routes    *routeTable
	registrar *registrar

	buffer queue.Message
}

// deadLetter moves a message to the queue with this name, which is made on demand.
// The cause needs no Time, Address or Queue.
func (m *mover) deadLetter(from *backlog, position uint64, name string, cause queue.Origin, durable bool) {
	to := m.letterQueue(name)
	cause.Time = m.clock.now
	move := record.Move{From: from.ID, Position: position, To: to.ID, NewPosition: m.ids.next(), Cause: cause}
	move.Displacement = m.catalog.displacementAfter(from, position, move.NewPosition)
	m.journal.append(move.Append(m.journal.begin()), durable)
	m.journal.incur(moveWork)
	to.transferAt = m.journal.appended
}

func (m *mover) letterQueue(name string) *backlog {
	if found := m.catalog.backlogs[name]; found != nil {
		return found
	}
	return m.registrar.createNamed(broker.Queue, name, record.Claimed).asBacklog()
}

// setAside is deadLetter for a retained message that a pull group, or any reader of a log, cannot take.
func (m *mover) setAside(reader *destination, position uint64, name, description string) {
	to := m.letterQueue(name)
	cause := queue.Origin{Reason: queue.Rejected, Time: m.clock.now, Rejection: queue.Rejection{Description: description}}
	letter := record.SetAside{Move: record.Move{From: reader.ID, Position: position, To: to.ID, NewPosition: m.ids.next(), Cause: cause}}
	m.journal.append(letter.Append(m.journal.begin()), true)
	m.journal.incur(moveWork)
	to.transferAt = m.journal.appended
}

// giveUp moves a routed message with nowhere to go to the error queue, or discards it if there is none.
func (m *mover) giveUp(from *backlog, position uint64, reason string, durable bool) {
	path := strings.Join(m.routes.network.Extend(from.hopAt(position).Trail).Names, " > ")
	if name := m.settings.Routing.ErrorQueue; name != "" {
		m.deadLetter(from, position, name, queue.Origin{Reason: queue.Unroutable, Detail: reason, Path: path}, durable)
		return
	}
	m.logger.Warn("discarded a message with nowhere to go", "destination", from.Topic, "reason", reason, "path", path)
	m.journal.remove(from.ID, position, queue.Unroutable, durable, true)
}

// passOn moves a message as it is between a queue and that queue's transit queue.
func (m *mover) passOn(from *backlog, position uint64, to *backlog) {
	from.queue.Lookup(position, &m.buffer)
	m.transfer(from, to, &m.buffer, record.Hop{}, queue.Forwarded)
}

// transfer moves a message to the back of another backlog, where it has the
// description and the hop given here.
func (m *mover) transfer(from, to *backlog, moved *queue.Message, hop record.Hop, reason queue.Reason) {
	transfer := record.Transfer{From: from.ID, Position: moved.Position, Reason: reason, To: to.ID, Hop: hop, Message: *moved}
	transfer.Message.Position = m.ids.next()
	transfer.Message.Marked = false
	transfer.Message.Displacement = m.catalog.displacementAfter(from, moved.Position, transfer.Message.Position)
	if len(moved.Ordering) == 0 && to.asTransit() == nil {
		transfer.Message.Ordering = []byte(to.rules().OrderingGroup)
	}
	m.journal.append(transfer.Append(m.journal.begin()), moved.Durable)
	m.journal.incur(moveWork)
	to.transferAt = m.journal.appended
}
