package gateway

import (
	"fmt"
	"runtime/debug"
	"sync"

	"github.com/towline-mq/towline/internal/core"
	"github.com/towline-mq/towline/internal/pool"
)

// commands gathers what a client has to tell the core. Whoever adds to it must submit, or wake the writer.
type commands struct {
	client core.ClientID
	next   *batch // or nil
	// asked has what to do with each answer, by its token.
	asked     map[uint64]func(*core.Answer)
	lastToken uint64
	// crowded says that a burst has grown asked.
	crowded bool

	// submitting makes batches reach the core in the order in which they were filled.
	submitting sync.Mutex
}

// batch is a core.Batch with the memory that its sends point into.
type batch struct {
	core.Batch
	keys    []byte // copies of duplicate keys
	buffers [][]byte
	// room is what hold has left of one of those.
	room []byte
	// size is about the memory of its sends.
	size int
}

var batchPool = sync.Pool{New: func() any { return new(batch) }}

func (b *batch) recycle() {
	for _, each := range b.buffers {
		pool.Bytes.Put(each)
	}
	clear(b.buffers)
	b.buffers = b.buffers[:0]
	b.room = nil
	b.keys = b.keys[:0]
	b.size = 0
	b.Reset()
	batchPool.Put(b)
}

// keep returns a copy of a key that lasts as long as the batch.
func (b *batch) keep(key []byte) []byte {
	start := len(b.keys)
	b.keys = append(b.keys, key...)
	return b.keys[start:]
}

// hold returns a copy of a message that lasts as long as the batch. Its buffers grow with the batch.
func (b *batch) hold(wire []byte) []byte {
	if cap(b.room) < len(wire) {
		b.room = pool.Bytes.Get(max(len(wire), min(b.size, sharedBufferSize)))
		b.buffers = append(b.buffers, b.room)
		b.size += cap(b.room)
	}
	held := b.room[:len(wire):len(wire)]
	copy(held, wire)
	b.room = b.room[len(wire):len(wire)]
	return held
}

// batch returns the batch that is being filled.
func (c *commands) batch() *batch {
	if c.next == nil {
		c.next, _ = batchPool.Get().(*batch)
		c.next.Client = c.client
	}
	return c.next
}

// size returns about the memory of the sends that have been gathered.
func (c *commands) size() int {
	if c.next == nil {
		return 0
	}
	return c.next.size
}

func (c *commands) tell(request core.Request) { c.batch().Tell(request) }

// ask has the writer call then, under the mutex, once the request and all before it are stored.
func (c *commands) ask(request core.Request, then func(*core.Answer)) {
	c.batch().Ask(request, c.await(then))
}

func (c *commands) await(then func(*core.Answer)) (token uint64) {
	if c.asked == nil {
		c.asked = map[uint64]func(*core.Answer){}
	}
	c.lastToken++
	c.asked[c.lastToken] = then
	return c.lastToken
}

func (c *commands) answer(event *core.Event) {
	then := c.asked[event.Token]
	c.crowded = c.crowded || len(c.asked) > keptAsks
	delete(c.asked, event.Token)
	if c.crowded && len(c.asked) == 0 {
		c.asked = nil
		c.crowded = false
	}
	then(event.Answer)
}

// WhenStored calls then once all that the client has done is stored. That includes every large message
// that has arrived whole, and leaves out the sends that a full destination blocks.
func (c *Client) WhenStored(then func()) {
	c.intake.afterUploads(func() { c.commands.ask(nil, func(*core.Answer) { then() }) })
}

// submit runs prepare under the mutex, and then gives the core all that has been gathered. It blocks
// while the core makes the client wait.
func (c *Client) submit(prepare func()) {
	c.commands.submitting.Lock()
	defer c.commands.submitting.Unlock()
	taken := c.takeBatch(prepare)
	if taken == nil {
		return
	}
	c.gateway.incoming.charge(c, taken.size)
	defer c.gateway.incoming.charge(c, -taken.size)
	defer escalate()
	c.options.Core.Submit(&taken.Batch)
	taken.recycle()
}

func (c *Client) takeBatch(prepare func()) *batch {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	prepare()
	c.recount()
	taken := c.commands.next
	c.commands.next = nil
	return taken
}

// corePanic is a panic that may have left the core inconsistent, so no client may absorb it.
type corePanic string

func escalate() {
	if cause := recover(); cause != nil {
		panic(corePanic(fmt.Sprintf("%v\n\n%s", cause, debug.Stack())))
	}
}
