package engine

import (
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/queue"
	"github.com/towline-mq/towline/internal/record"
	"github.com/towline-mq/towline/internal/retention"
	"github.com/towline-mq/towline/internal/store"
)

// MaxPull bounds the messages in the answer to one pull.
const MaxPull = 1024

// PullOptions asks for a partition's messages from an offset on.
type PullOptions struct {
	Reader
	Offset uint64
	// Max is taken to be from 1 to MaxPull.
	Max int
	// Waits holds a pull that finds nothing, until something comes or it is ended.
	Waits bool
	// Token is that of the answer.
	Token uint64
}

// Pull is a request for messages. It is answered once, by a Pulled event that has it as its Link.
type Pull struct {
	PullOptions
	Result PullResult

	client *Client
	log    *topicLog
	group  *pullGroup // or nil
	// serial is its key while it is held, and else 0.
	serial uint64
}

// PullResult is the answer to a pull.
type PullResult struct {
	// Messages may begin above the offset that was asked for, if those are gone.
	Messages []Retained
	// Resume is the offset of the next pull.
	Resume uint64
	// Moved says that the reader must forget what it has of the partition, and go on from Resume. An
	// operator has rewound its group, or its offset is one that the partition has not reached.
	Moved       bool
	First, Next uint64
}

// Retained is a message of a log. Its Body is located, and must be released once it has been read.
type Retained struct {
	retention.Place
	Body store.Body
}

// Pull answers now or later. It makes the topic and its log if they are missing, and never a group.
func (e *Engine) Pull(client *Client, options PullOptions) (*Pull, *broker.Error) {
	log, err := e.logs.forPartition(client, options.Reader)
	if err != nil {
		return nil, err
	}
	pull := &Pull{PullOptions: options, client: client, log: log, group: e.catalog.pullGroupOf(options.Reader)}
	e.pulls.consider(pull)
	return pull, nil
}

// EndPull answers a pull that is held, with what there is. It does nothing to any other.
func (e *Engine) EndPull(pull *Pull) {
	if pull.serial != 0 {
		pull.Waits = false
		e.pulls.reconsider(pull)
	}
}

// FindRetained returns the message of a topic's log that has a position.
func (e *Engine) FindRetained(topic string, position uint64) (_ Retained, found bool) {
	log := e.catalog.logs[topic]
	if log == nil {
		return Retained{}, false
	}
	e.meter.spend(len(log.index))
	place, found := log.index.Find(position)
	if !found {
		return Retained{}, false
	}
	return Retained{place, e.Store.Locate(position)}, true
}

// PassOver counts a message that a reader is not given, for the reason Expired, Damaged or Rejected. The last
// is for one that its protocol cannot carry, and copies it to the dead-letter queue with the description.
func (e *Engine) PassOver(at Reader, offset uint64, reason queue.Reason, description string) {
	log := e.catalog.logs[at.Topic]
	if log == nil || log.checkPartition(at.Partition) != nil || offset < log.first(at.Partition) || offset >= log.index[at.Partition].Next() {
		return
	}
	reader, doneTo := log.base(), &log.partitions[at.Partition].setAsideTo
	if group := e.catalog.pullGroupOf(at); group != nil {
		reader, doneTo = &group.destination, &group.cursors[at.Partition].setAsideTo
	}
	if offset < *doneTo {
		return
	}
	*doneTo = offset + 1
	reader.counters.addPassed(reason, 1)
	position := log.index[at.Partition].At(offset).Position
	if reason == queue.Expired {
		return
	}
	e.Logger.Warn("a pull passed over a message", "topic", at.Topic, "group", at.Group, "message", position, "cause", description)
	if name := log.rules().DeadLetterQueue; name != "" && reason == queue.Rejected {
		e.mover.setAside(reader, position, name, description)
	}
}

// pulls answers pulls, and holds those that wait.
type pulls struct {
	store    *store.Store
	clock    *clock
	meter    *meter
	catalog  *catalog
	notifier *notifier
	cursors  *cursorKeeper

	lastSerial uint64
}

// consider answers a pull that is not held, or holds it.
func (p *pulls) consider(pull *Pull) {
	p.meter.spend(2)
	log, group := pull.log, pull.group
	if group != nil {
		group.cursors[pull.Partition].notePull(pull.client, p.clock.now)
	}
	if resume, moved := p.redirect(pull); moved {
		pull.Result = PullResult{Resume: resume, Moved: true}
		p.answer(pull)
		return
	}
	from := max(pull.Offset, log.first(pull.Partition))
	if group != nil {
		reading := &group.cursors[pull.Partition]
		from = max(from, reading.droppedTo)
		reading.pulledTo = from
		reading.purgedTo = min(reading.purgedTo, from)
	}
	pull.Result = PullResult{Resume: from}
	if !pull.isPaused() {
		p.fill(pull)
	}
	if len(pull.Result.Messages) == 0 && pull.Waits {
		p.hold(pull)
	} else {
		p.answer(pull)
	}
}

func (p *Pull) isPaused() bool { return p.group != nil && p.group.Paused }

// redirect returns where a reader must go on instead. A rewound group's consumer has learnt of that once it pulls from the cursor.
func (p *pulls) redirect(pull *Pull) (resume uint64, moved bool) {
	log, group, partition := pull.log, pull.group, pull.Partition
	if log.deleted {
		// A namesake starts at 0 again.
		return 0, true
	}
	if group != nil && group.cursors[partition].state == record.CursorReset {
		// Drop-oldest may push the cursor on faster than a consumer can learn where it is.
		place := group.place(partition)
		if max(pull.Offset, group.cursors[partition].droppedTo) != place {
			return place, true
		}
		p.cursors.move(group, partition, record.CursorCommitted, place)
		p.cursors.log(group)
		group.cursors[partition].replays = true
	}
	switch next := log.index[partition].Next(); {
	case pull.Offset <= next:
		return 0, false
	case group != nil && group.cursors[partition].state != record.CursorUnset:
		return group.place(partition), true
	case log.first(partition) == 0:
		return 0, true
	default:
		return next, true
	}
}

func (p *pulls) fill(pull *Pull) {
	result, from := &pull.Result, &pull.log.index[pull.Partition]
	count := min(from.Next()-result.Resume, uint64(min(max(pull.Max, 1), MaxPull)))
	if count == 0 {
		return
	}
	result.Messages = make([]Retained, 0, count)
	for each := range from.From(result.Resume) {
		result.Messages = append(result.Messages, Retained{retention.Place{Partition: pull.Partition, Entry: each}, p.store.Locate(each.Position)})
		if len(result.Messages) == int(count) {
			break
		}
	}
	p.meter.spend(int(count))
	result.Resume += count
	if pull.group != nil {
		pull.group.cursors[pull.Partition].pulledTo = result.Resume
	}
}

func (p *pulls) answer(pull *Pull) {
	if log := pull.log; !log.deleted {
		pull.Result.First, pull.Result.Next = log.first(pull.Partition), log.index[pull.Partition].Next()
	}
	if len(pull.client.events) == 0 {
		p.meter.spend(wakeWork)
	}
	p.notifier.emit(pull.client, pull, Pulled).Token = pull.Token
}

func (p *pulls) hold(pull *Pull) {
	p.lastSerial++
	pull.serial = p.lastSerial
	pull.client.pulls.Put(pull.serial, pull)
	if pull.group != nil {
		pull.group.held.Put(pull.serial, pull)
	}
	if !pull.isPaused() {
		pull.log.partitions[pull.Partition].waiting.Put(pull.serial, pull)
	}
}

func (p *pulls) release(pull *Pull) {
	pull.client.pulls.Delete(pull.serial)
	if pull.group != nil {
		pull.group.held.Delete(pull.serial)
	}
	pull.log.partitions[pull.Partition].waiting.Delete(pull.serial)
	pull.serial = 0
}

func (p *pulls) reconsider(pull *Pull) {
	p.release(pull)
	pull.group = p.catalog.pullGroupOf(pull.Reader)
	p.consider(pull)
}

// serve answers the pulls whose partitions have grown, for about limit units, and reports whether more remain.
func (p *pulls) serve(log *topicLog, limit int) (more bool) {
	end := p.meter.total + uint64(limit)
	for index := range log.partitions {
		for {
			// Each was held at the partition's end, so the oldest is the first to have something.
			_, oldest, found := log.partitions[index].waiting.Seek(0)
			if !found || oldest.Result.Resume == log.index[index].Next() {
				break
			}
			if p.meter.total >= end {
				return true
			}
			p.reconsider(oldest)
		}
	}
	return false
}

// reviewGroup follows a group's rewind, pause, resumption or deletion.
func (p *pulls) reviewGroup(group *pullGroup) {
	for _, each := range values(&group.held) {
		p.reconsider(each)
	}
}

// reviewLog follows a log's deletion.
func (p *pulls) reviewLog(log *topicLog) {
	for index := range log.partitions {
		for _, each := range values(&log.partitions[index].waiting) {
			p.reconsider(each)
		}
	}
}

// leave drops the pulls of a client that has gone.
func (p *pulls) leave(client *Client) {
	if client.puller != nil {
		client.puller.gone = true
	}
	p.meter.spend(client.pulls.Len())
	for _, each := range values(&client.pulls) {
		p.release(each)
	}
}
