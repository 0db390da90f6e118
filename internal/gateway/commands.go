package gateway

import (
	"fmt"
	"runtime/debug"
	"sync"

	"github.com/towline-mq/towline/internal/engine"
	"github.com/towline-mq/towline/internal/queue"
)

type commandKind uint8

const (
	callCommand commandKind = iota
	sendCommand
	settleCommand
	flowCommand
	barrierCommand // for a consumer, with a token
)

// command is one call of the engine. Those that come with every message have fields, so that they
// allocate nothing; the rest are closures.
type command struct {
	kind        commandKind
	bar, kept   bool
	outcome     queue.Outcome
	producer    *producer
	consumer    *consumer
	transaction *transaction
	number      uint64 // the index of a send, a position or a token
	grant       queue.Grant
	remarks     *queue.Remarks
	call        func(*engine.Engine)
}

// batch is what one core.Do runs.
type batch struct {
	commands []command
	sends    []engine.Send
	keys     []byte    // copies of the sends' duplicate keys
	buffers  []*buffer // that the sends point into
}

var batchPool = sync.Pool{New: func() any { return new(batch) }}

func (b *batch) recycle() {
	for _, each := range b.buffers {
		each.recycle()
	}
	clear(b.commands)
	clear(b.sends)
	clear(b.buffers)
	b.commands, b.sends, b.keys, b.buffers = b.commands[:0], b.sends[:0], b.keys[:0], b.buffers[:0]
	batchPool.Put(b)
}

// continuation is the Link of a Barrier. The writer runs it under the mutex, and it may read what the
// commands before the Barrier wrote.
type continuation func()

func (c *connection) openBatch() *batch {
	if c.batch == nil {
		c.batch, _ = batchPool.Get().(*batch)
	}
	return c.batch
}

// enqueue adds to the next batch. Whoever enqueues must submit, or wake the writer.
func (c *connection) enqueue(added command) {
	open := c.openBatch()
	open.commands = append(open.commands, added)
}

func (c *connection) call(function func(*engine.Engine)) { c.enqueue(command{call: function}) }

// whenStored runs then once all that is enqueued so far is stored.
func (c *connection) whenStored(then continuation) {
	c.call(func(e *engine.Engine) { e.Barrier(c.client, then, 0) })
}

// submit runs prepare, which may be nil, under the mutex, and then all that is enqueued. Batches reach
// the engine in the order in which they were filled. It reports whether there were sends.
func (c *connection) submit(prepare func()) (sent bool) {
	c.submitting.Lock()
	defer c.submitting.Unlock()
	if c.running = c.takeBatch(prepare); c.running == nil {
		return false
	}
	sent = len(c.running.sends) > 0
	defer escalate()
	c.options.Core.Do(c.runBatch)
	c.running.recycle()
	c.running = nil
	return sent
}

func (c *connection) takeBatch(prepare func()) *batch {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if prepare != nil {
		prepare()
	}
	c.closeFaultyLinks()
	taken := c.batch
	c.batch = nil
	return taken
}

// enginePanic is a panic that may have left the engine inconsistent, so no connection may absorb it.
type enginePanic string

func escalate() {
	if cause := recover(); cause != nil {
		panic(enginePanic(fmt.Sprintf("%v\n\n%s", cause, debug.Stack())))
	}
}

// run is the engine's owner. A refused connection or link has nothing in the engine, though the peer may
// have sent frames for it before it knew.
func (c *connection) run(e *engine.Engine) {
	if c.connect != nil {
		c.connect(e)
		c.connect = nil
	}
	if c.client == nil {
		return
	}
	for index := range c.running.commands {
		switch each := &c.running.commands[index]; {
		case each.kind == callCommand:
			each.call(e)
		case each.kind == sendCommand:
			send := &c.running.sends[each.number]
			send.Transaction = each.transaction.inEngine()
			e.Send(each.producer.at, send)
		case each.consumer.at == nil:
		case each.kind == settleCommand:
			e.Settle(each.consumer.at, each.number, engine.Settlement{
				Outcome: each.outcome, Bar: each.bar, Remarks: each.remarks, Transaction: each.transaction.inEngine(), Kept: each.kept,
			})
		case each.kind == flowCommand:
			e.Flow(each.consumer.at, each.grant, each.number)
		default:
			e.Barrier(c.client, each.consumer, each.number)
		}
	}
}
