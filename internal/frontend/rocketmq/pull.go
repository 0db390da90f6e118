package rocketmqfront

import (
	"cmp"
	"math"
	"time"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/frontend/rocketmq/transcode"
	"github.com/towline-mq/towline/internal/gateway"
	"github.com/towline-mq/towline/internal/rocketmq"
)

const (
	// maxWait bounds how long a pull is held. The clients ask for 15 or 20 s.
	maxWait = time.Minute
	// maxOwnFilters bounds the filters that a connection keeps for the pulls that bring their own.
	maxOwnFilters = 256
)

// pulls is what a connection's pulls share.
type pulls struct {
	conn *conn
	// open counts those that have no answer yet.
	open       int
	ownFilters map[expression]*gateway.Selector
	// outbound is the writer's.
	outbound transcode.Outbound
}

// pull implements gateway.Puller.
type pull struct {
	conn    *conn
	request rocketmq.Header
	gateway.Reader
	offset uint64
}

func (c *conn) pull(frame *rocketmq.Frame) *broker.Error {
	var r rocketmq.PullRequest
	if refusal := cmp.Or(invalid(r.Read(frame)), checkOffset(r.Offset)); refusal != nil {
		return refusal
	}
	at, refusal := c.names.reader(r.Topic, r.Group, int64(r.Queue))
	switch {
	case refusal != nil:
		return refusal
	case frame.IsOneWay() || at.Group == "":
		return broker.Refuse(broker.Invalid, "a pull must name its consumer group, and wait for its answer")
	case c.pulls.open >= c.protocol.MaxLinks:
		return broker.Refuse(broker.LimitExceeded, "the connection has its limit of %d pulls under way (limits.max_links)", c.protocol.MaxLinks)
	}
	c.client.Vouch(at)
	c.groups.noteReading(at)
	g := c.groups.byName[at.Group]
	selector := c.pulls.selectorFor(frame.Header, &r, at, g)
	if selector == nil {
		return nil
	}
	switch {
	case g != nil && g.broadcasts:
		at.Group = ""
	case r.SysFlag&rocketmq.CommitsFlag != 0 && r.CommitOffset >= 0:
		c.client.CommitOffset(at, uint64(r.CommitOffset), nil)
	case g != nil && g.commits && g.start == gateway.AtCursor:
		c.client.BeginAt(at, uint64(r.Offset))
	}
	return c.pulls.begin(&pull{conn: c, request: frame.Header, Reader: at, offset: uint64(r.Offset)}, &r, selector)
}

func (all *pulls) begin(p *pull, r *rocketmq.PullRequest, selector *gateway.Selector) *broker.Error {
	options := gateway.PullOptions{
		Reader: p.Reader, Offset: p.offset, Selector: selector,
		MaxCount: int(r.MaxCount), MaxBytes: math.MaxInt32, MaxContent: rocketmq.MaxBodySize,
	}
	if r.MaxBytes > 0 {
		options.MaxBytes = int(r.MaxBytes)
	}
	if r.SysFlag&rocketmq.WaitsFlag != 0 {
		options.Wait = time.Duration(min(max(r.WaitMillis, 0), maxWait.Milliseconds())) * time.Millisecond
	}
	refusal := all.conn.client.Pull(&options, p)
	if refusal == nil {
		all.open++
	}
	return refusal
}

// selectorFor returns nil if it has refused the pull. g is nil without a heartbeat.
func (all *pulls) selectorFor(request rocketmq.Header, r *rocketmq.PullRequest, at gateway.Reader, g *group) *gateway.Selector {
	c := all.conn
	var selector *gateway.Selector
	var refusal *broker.Error
	switch {
	case r.SysFlag&rocketmq.FiltersFlag != 0:
		selector, refusal = all.ownFilter(r)
	case g == nil || g.subscriptions[at.Topic] == nil:
		c.output.answer(request, rocketmq.NoSubscription, "no heartbeat on this connection has subscribed the group to the topic", nil)
		if g == nil {
			c.groups.provoke(at.Group)
		}
	default:
		selector, refusal = g.subscriptions[at.Topic].selector, g.subscriptions[at.Topic].refusal
	}
	if refusal != nil {
		c.output.refuseFilter(request, refusal)
	}
	return selector
}

// ownFilter returns the filter that a pull brings, as a lite pull consumer's does each time.
func (all *pulls) ownFilter(r *rocketmq.PullRequest) (*gateway.Selector, *broker.Error) {
	if known := all.ownFilters[expression{string(r.ExpressionType), string(r.Expression)}]; known != nil {
		return known, nil
	}
	if len(all.ownFilters) >= maxOwnFilters {
		all.dropOwnFilter()
	}
	source := expression{string(r.ExpressionType), string(r.Expression)}
	if refusal := all.conn.client.Reserve(source.size("")); refusal != nil {
		all.dropOwnFilter()
		return nil, refusal
	}
	selector, refusal := all.conn.compile(source)
	if refusal != nil {
		all.conn.client.Unreserve(source.size(""))
		return nil, refusal
	}
	if all.ownFilters == nil {
		all.ownFilters = map[expression]*gateway.Selector{}
	}
	all.ownFilters[source] = selector
	return selector, nil
}

// dropOwnFilter takes any. A pull that uses it is answered with nothing, and comes again.
func (all *pulls) dropOwnFilter() {
	for source, selector := range all.ownFilters {
		selector.Release()
		all.conn.client.Unreserve(source.size(""))
		delete(all.ownFilters, source)
		return
	}
}

func (p *pull) describe(m *gateway.Retained, stored *rocketmq.Message) error {
	*stored = rocketmq.Message{
		Topic: p.Topic, Queue: int32(p.Partition), Offset: int64(m.Offset), Position: int64(m.Position),
		StoreTime: m.Time, StoreHost: p.conn.storeHost, Body: m.Content,
	}
	return p.conn.pulls.outbound.Describe(stored, m.View, m.Kind, m.Expires)
}

// Pack implements gateway.Puller, as do the methods below.
func (p *pull) Pack(wire []byte, m *gateway.Retained) ([]byte, error) {
	var stored rocketmq.Message
	if err := p.describe(m, &stored); err != nil {
		return nil, err
	}
	return stored.Append(wire), nil
}

func (p *pull) Wrap(m *gateway.Retained) (before, after []byte, err error) {
	var stored rocketmq.Message
	if err := p.describe(m, &stored); err != nil {
		return nil, nil, err
	}
	return stored.AppendStart(nil, int(m.ContentSize)), stored.AppendEnd(nil), nil
}

func (p *pull) Pulled(answer *gateway.PullAnswer) {
	out := &p.conn.output
	p.conn.pulls.open--
	if answer.Refusal != nil {
		p.conn.groups.noteRefusal(p.Group, answer.Refusal)
		out.refuse(p.request, answer.Refusal)
		return
	}
	fields := [...]field{
		{name: "nextBeginOffset", number: int64(answer.Resume)}, {name: "minOffset", number: int64(answer.First)},
		{name: "maxOffset", number: int64(answer.Next)}, {name: "suggestWhichBrokerId"},
	}
	switch {
	case answer.Moved:
		p.conn.groups.noteMove(p.Group)
		out.answer(p.request, rocketmq.OffsetMoved, "the group was rewound, or the offset is beyond the queue's end", nil, fields[:]...)
	case len(answer.Packed) > 0:
		tail := out.Begin(headerRoom)
		*tail = appendHeader(*tail, p.request.Answer(rocketmq.Success), "", len(answer.Packed)+int(answer.Streamed), fields[:])
		p.Feed(answer.Packed, answer.Streamed == 0, answer.Buffer)
	case answer.Resume == p.offset && answer.Resume >= answer.Next:
		out.answer(p.request, rocketmq.NothingNew, "", nil, fields[:]...)
	default:
		out.answer(p.request, rocketmq.NothingMatched, "", nil, fields[:]...)
	}
}

func (p *pull) Feed(data []byte, last bool, piece gateway.Releaser) {
	out := &p.conn.output
	out.AddPiece(data, piece)
	if last {
		out.End()
	}
}
