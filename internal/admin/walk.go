package admin

import (
	"cmp"
	"errors"
	"math"
	"net/http"
	"runtime"
	"slices"
	"strconv"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/core"
	"github.com/towline-mq/towline/internal/filter"
	"github.com/towline-mq/towline/internal/message"
)

// errEnough ends a walk early, and is not returned by it.
var errEnough = errors.New("enough")

// stored is a message that a walk is at. It is valid until the walk goes on.
type stored struct {
	*core.Inspected
	view    message.View
	overlay message.Overlay
	read    bool
	wire    []byte
	damage  error
}

// load reads the message's head, unless that is done.
func (s *stored) load() error {
	if !s.read {
		s.read = true
		s.wire, s.damage = s.Body.Bytes()
		if s.damage == nil {
			s.damage = s.view.Reset(s.wire)
		}
		s.overlay = message.Overlay{View: &s.view, Changes: core.HeadChanges(s.Inspected)}
	}
	return s.damage
}

// matches is false for a message that cannot be read, unless there is no filter.
func (s *stored) matches(selector *filter.Filter) bool {
	return selector == nil || (s.load() == nil && selector.Evaluate(&s.overlay) == filter.Match)
}

func release(slice []core.Inspected) {
	for index := range slice {
		slice[index].Body.Release()
	}
}

// walk passes over the messages of a queue that lie between two positions.
type walk struct {
	queue string
	// window is nil, unless queue names a topic.
	window        *core.Window
	from, through uint64
	each          func(*stored) error
	// afterSlice may be nil.
	afterSlice func() error
}

func (c *call) walk(w walk) error {
	var current stored
	for w.from <= w.through {
		slice, err := w.nextSlice(c.operator)
		if err != nil || len(slice) == 0 {
			return err
		}
		err = w.pass(c, slice, &current)
		if errors.Is(err, errEnough) {
			return nil
		} else if err != nil {
			return err
		}
		w.from = slice[len(slice)-1].Position + 1
		runtime.Gosched()
	}
	return nil
}

func (w *walk) nextSlice(operator core.Operator) ([]core.Inspected, error) {
	limit := int(min(w.through-w.from, batchSize-1)) + 1
	if w.window != nil {
		return operator.Retained(w.queue, *w.window, w.from, limit)
	}
	return operator.Messages(w.queue, w.from, limit)
}

func (w *walk) pass(c *call, slice []core.Inspected, current *stored) error {
	defer release(slice)
	for index := 0; index < len(slice) && slice[index].Position <= w.through; index++ {
		current.Inspected, current.read = &slice[index], false
		if err := w.each(current); err != nil {
			return err
		}
		current.Body.Release()
	}
	if w.afterSlice != nil {
		if err := w.afterSlice(); err != nil {
			return err
		}
	}
	return c.ctx.Err()
}

// positionOf reads an id that is a position. Any other is a JMSMessageID.
func positionOf(id string) (position uint64, is bool) {
	position, err := strconv.ParseUint(id, 10, 64)
	return position, err == nil && position > 0 && position < math.MaxUint64
}

// idSet is the messages that a request names.
type idSet struct {
	positions  []uint64 // sorted
	messageIDs map[string]bool
	header     *filter.Name
}

func newIDSet(ids []string) *idSet {
	set := &idSet{messageIDs: map[string]bool{}, header: filter.NewName("JMSMessageID")}
	for _, id := range ids {
		if position, is := positionOf(id); is {
			set.positions = append(set.positions, position)
		} else {
			// The second is how JMS spells an id from a sender that is not JMS.
			set.messageIDs[id], set.messageIDs["ID:AMQP_NO_PREFIX:"+id] = true, true
		}
	}
	slices.Sort(set.positions)
	set.positions = slices.Compact(set.positions)
	return set
}

func (set *idSet) has(each *stored) bool {
	if _, found := slices.BinarySearch(set.positions, each.Position); found {
		return true
	}
	return len(set.messageIDs) > 0 && each.load() == nil && set.messageIDs[each.view.Lookup(set.header).Text()]
}

// walkIDs is walk for the named messages. Positions need no search.
func (c *call) walkIDs(set *idSet, w walk) error {
	if len(set.messageIDs) > 0 {
		each := w.each
		w.each = func(current *stored) error {
			if set.has(current) {
				return each(current)
			}
			return nil
		}
		return c.walk(w)
	}
	through := w.through
	for _, position := range set.positions {
		w.from, w.through = position, min(position, through)
		if err := c.walk(w); err != nil {
			return err
		}
	}
	return nil
}

// withMessage calls use for the first message with an id.
func (c *call) withMessage(name, id string, use func(*stored) error) error {
	status, err := c.operator.Status(broker.Queue, name)
	if err != nil {
		return err
	}
	found, err := c.useFirst(walk{queue: name, through: status.Queue.Last}, id, use)
	if !found && err == nil {
		return fail(http.StatusNotFound, "the %s %q has no message %.200q", status.Kind, name, id)
	}
	return err
}

// useFirst calls use for the first message of a walk that has an id, if one has.
func (c *call) useFirst(w walk, id string, use func(*stored) error) (found bool, err error) {
	var result error
	w.each = func(each *stored) error {
		found, result = true, use(each)
		return errEnough
	}
	err = c.walkIDs(newIDSet([]string{id}), w)
	return found, cmp.Or(err, result)
}
