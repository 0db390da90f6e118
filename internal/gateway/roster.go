package gateway

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/towline-mq/towline/internal/auth"
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/core"
)

// membershipSize is a Membership with its place in the roster and in the front end, and without its names.
const membershipSize = 384

// roster has the members of the pull groups, who share out the partitions among themselves. Nothing in it is
// logged: members say again who they are. Its mutex is taken last of all.
type roster struct {
	mutex  sync.Mutex
	groups map[string]map[*Membership]struct{}
}

// MemberOptions is what a client says of its part in a group.
type MemberOptions struct {
	Group string
	// Name is the client's, by which the members order themselves.
	Name   string
	Topics []string
	// Commits says that the member will commit what it finishes. The group then gets its cursors now, as Start says.
	Commits bool
	Start   Start
}

func (o *MemberOptions) size() int {
	size := membershipSize + len(o.Group) + len(o.Name)
	for _, each := range o.Topics {
		size += addressSize + len(each)
	}
	return size
}

// Membership is a client's place in a group.
type Membership struct {
	client *Client
	// options and user change under both the client's mutex and the roster's.
	options MemberOptions
	user    *auth.User
	changed func()
	// told says that a call of changed is on its way.
	told atomic.Bool
}

// NewMembership returns one that is in no group yet. changed is called when the members should share the partitions out again.
func (c *Client) NewMembership(changed func()) *Membership {
	return &Membership{client: c, changed: changed}
}

// Renew joins the group, or confirms the place in it, and calls then once the group is stored. It needs the right
// to consume from every topic that the group reads. A topic that cannot be used yet fails only its own pulls.
func (m *Membership) Renew(options MemberOptions, then func(*broker.Error)) {
	c := m.client
	if refusal := c.Reserve(options.size()); refusal != nil {
		then(refusal)
		return
	}
	c.gateway.locks.sweep(c.reader.now)
	c.commands.askAtOnce(core.CheckMember{Group: options.Group, Topics: options.Topics}, func(answer *core.Answer) {
		if answer.Err != nil || c.life.leaving || m.changed == nil {
			c.Unreserve(options.size())
			m.withdraw()
			then(answer.Err)
			return
		}
		if options.Commits {
			for _, each := range options.Topics {
				c.commands.tell(core.BeginGroup{Reader: Reader{Topic: each, Group: options.Group}, Start: options.Start})
			}
		}
		m.enter(options)
		c.commands.ask(nil, func(*core.Answer) { then(nil) })
	})
}

// Joined reports whether the client is in the group.
func (m *Membership) Joined() bool { return m.options.Group != "" }

func (m *Membership) enter(options MemberOptions) {
	c, r := m.client, &m.client.gateway.roster
	if m.Joined() {
		c.Unreserve(m.options.size())
	}
	if c.memberships == nil {
		c.memberships = map[*Membership]struct{}{}
	}
	c.memberships[m] = struct{}{}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	same := m.Joined() && m.options.Name == options.Name && slices.Equal(m.options.Topics, options.Topics)
	m.options, m.user = options, c.login.user
	if r.groups == nil {
		r.groups = map[string]map[*Membership]struct{}{}
	}
	if r.groups[options.Group] == nil {
		r.groups[options.Group] = map[*Membership]struct{}{}
	}
	_, listed := r.groups[options.Group][m]
	r.groups[options.Group][m] = struct{}{}
	if !same || !listed {
		r.tell(options.Group)
	}
}

// Leave ends the membership for good, and with it the same client's on any earlier connection.
func (m *Membership) Leave() {
	m.changed = nil
	r := &m.client.gateway.roster
	r.mutex.Lock()
	for other := range r.groups[m.options.Group] {
		if other.options.Name == m.options.Name && other.user.Name() == m.user.Name() {
			delete(r.groups[m.options.Group], other)
		}
	}
	r.mutex.Unlock()
	m.withdraw()
}

// Lapse ends a membership that has not been renewed. The client may have gone on by another connection.
func (m *Membership) Lapse() {
	m.changed = nil
	m.withdraw()
}

func (m *Membership) withdraw() {
	if !m.Joined() {
		return
	}
	c, r, group := m.client, &m.client.gateway.roster, m.options.Group
	c.Unreserve(m.options.size())
	delete(c.memberships, m)
	r.mutex.Lock()
	defer r.mutex.Unlock()
	m.options = MemberOptions{}
	delete(r.groups[group], m)
	if len(r.groups[group]) == 0 {
		delete(r.groups, group)
	}
	r.tell(group)
}

// leaveGroups is for a client that is leaving.
func (c *Client) leaveGroups() {
	for each := range c.memberships {
		each.Lapse()
	}
}

// Members returns the names in the group, sorted. It leaves out whoever may not consume from all of this member's
// topics, and so could take a share of them and never read it.
func (m *Membership) Members() (names []string) {
	r := &m.client.gateway.roster
	r.mutex.Lock()
	defer r.mutex.Unlock()
	for other := range r.groups[m.options.Group] {
		barred := func(topic string) bool { return !other.user.May(auth.Consume, topic) }
		if other.user == m.user || !slices.ContainsFunc(m.options.Topics, barred) {
			names = append(names, other.options.Name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// HasMembers reports whether any client is in a group.
func (c *Client) HasMembers(group string) bool {
	r := &c.gateway.roster
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return len(r.groups[group]) > 0
}

func (r *roster) tellGroup(group string) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.tell(group)
}

// tell needs the mutex. Changes that come close together make one call for each member.
func (r *roster) tell(group string) {
	for each := range r.groups[group] {
		if !each.told.Swap(true) {
			each.client.After(0, each.hear)
		}
	}
}

func (m *Membership) hear() {
	m.told.Store(false)
	if m.Joined() {
		m.changed()
	}
}
