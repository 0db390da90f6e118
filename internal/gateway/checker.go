package gateway

import (
	"io"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/core"
	"github.com/towline-mq/towline/internal/message"
)

const (
	// checkInterval is how often the gateway looks for half messages that are due for a check.
	checkInterval = time.Second
	// checkerSize is a Checker with its places here and in the front end, and without its group's name.
	checkerSize = 512
)

// Check is a half message about which a producer is to be asked. It lasts only for the call.
type Check struct {
	// Retained has the half message's number as its Position, and no Offset.
	Retained
	Topic string
}

// Checker is a client's offer to ask its peer about the half messages of one producer group of its user.
type Checker struct {
	client     *Client
	group      core.ProducerGroup
	maxContent int64
	ask        func(*Check)
}

// checkers has every Checker of a gateway. Its mutex is taken last of all.
type checkers struct {
	mutex   sync.Mutex
	byGroup map[core.ProducerGroup]map[*Checker]struct{}
	// planned says that a round is under way, or has its timer.
	planned bool
}

// OpenChecker has ask called for some of the group's checks, until Close. A content of more than maxContent is left out.
func (c *Client) OpenChecker(group string, maxContent int64, ask func(*Check)) (*Checker, *broker.Error) {
	if refusal := c.Reserve(checkerSize + len(group)); refusal != nil {
		return nil, refusal
	}
	added := &Checker{client: c, group: core.ProducerGroup{User: c.login.user.Name(), Name: group}, maxContent: maxContent, ask: ask}
	all := &c.gateway.checkers
	all.mutex.Lock()
	defer all.mutex.Unlock()
	if all.byGroup == nil {
		all.byGroup = map[core.ProducerGroup]map[*Checker]struct{}{}
	}
	if all.byGroup[added.group] == nil {
		all.byGroup[added.group] = map[*Checker]struct{}{}
	}
	all.byGroup[added.group][added] = struct{}{}
	if !all.planned {
		all.planned = true
		time.AfterFunc(checkInterval, c.gateway.checkHalves)
	}
	return added, nil
}

// Close must be called before the client ends.
func (k *Checker) Close() {
	k.client.Unreserve(checkerSize + len(k.group.Name))
	all := &k.client.gateway.checkers
	all.mutex.Lock()
	defer all.mutex.Unlock()
	delete(all.byGroup[k.group], k)
	if len(all.byGroup[k.group]) == 0 {
		delete(all.byGroup, k.group)
	}
}

// pick returns nil if the group has none. It chooses at random, so that a producer that never answers does not take every check.
func (all *checkers) pick(group core.ProducerGroup) *Checker {
	all.mutex.Lock()
	defer all.mutex.Unlock()
	candidates := slices.Collect(maps.Keys(all.byGroup[group]))
	if len(candidates) == 0 {
		return nil
	}
	return candidates[rand.IntN(len(candidates))]
}

// checkHalves is one round. Rounds follow each other for as long as there is a Checker.
func (g *Gateway) checkHalves() {
	if !g.enter(func() {}) {
		return
	}
	defer g.exit(func() {})
	all := &g.checkers
	for _, group := range g.options.Core.DueProducerGroups() {
		if chosen := all.pick(group); chosen != nil {
			chosen.serve()
		}
	}
	all.mutex.Lock()
	defer all.mutex.Unlock()
	all.planned = len(all.byGroup) > 0
	if all.planned {
		time.AfterFunc(checkInterval, g.checkHalves)
	}
}

// serve takes checks until none is due, or the peer has enough to read.
func (k *Checker) serve() {
	c := k.client
	for {
		var ready bool
		c.Locked(func() { ready = !c.life.leaving && !c.conn.Congested() })
		if !ready {
			return
		}
		due := c.options.Core.TakeHalfChecks(k.group)
		if len(due) == 0 {
			return
		}
		for index := range due {
			c.Guard(func() { k.pass(&due[index]) })
		}
	}
}

func (k *Checker) pass(due *core.HalfCheck) {
	defer due.Body.Release()
	c := k.client
	check, err := readCheck(due, k.maxContent)
	if err != nil {
		c.options.Logger.Error("cannot read a half message, to ask its producer about it", "transaction", due.ID.String(), "error", err)
		return
	}
	c.Locked(func() {
		if !c.life.leaving {
			k.ask(check)
			c.mailbox.Ring()
		}
	})
}

func readCheck(due *core.HalfCheck, maxContent int64) (*Check, error) {
	view := new(message.View)
	wire, err := due.Body.Bytes()
	if err == nil {
		err = view.Reset(wire)
	}
	if err != nil {
		return nil, err
	}
	content, err := sectionsOf(&due.Body, view.Body()).Open(view.Class())
	if err != nil {
		return nil, err
	}
	defer content.Close()
	check := &Check{Retained: Retained{Position: due.ID.Number, Time: due.Since, View: view, Kind: content.Kind}, Topic: due.Topic}
	if int64(len(view.Body()))+due.Body.BlobSize() <= maxContent {
		check.Content, err = io.ReadAll(content)
	}
	return check, err
}
