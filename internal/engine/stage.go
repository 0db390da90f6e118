package engine

import "slices"

// A transaction's applied sends are kept as they were logged, one after
// another: each its index and its publication. The slice is only appended to,
// so a checkpoint can share it. Each send holds the one reference of its body.

func (e *Engine) applyStage(fields *decoder) {
	transaction, send := fields.number(), fields.rest
	fields.number()
	if fields.publication(&e.applying, e.trails); fields.err == nil {
		e.nextID = max(e.nextID, e.applying.message.Position)
		e.staged[transaction] = append(e.staged[transaction], send...)
		e.memory += int64(len(send))
	}
}

// eachStaged reads staged sends into p, and yields each one's index.
func eachStaged(staged []byte, p *publication, yield func(index uint64)) {
	for fields := (decoder{rest: staged}); len(fields.rest) > 0; {
		index := fields.number()
		fields.publication(p, nil)
		yield(index)
	}
}

func (e *Engine) unstage(transaction uint64) []byte {
	staged := e.staged[transaction]
	delete(e.staged, transaction)
	e.memory -= int64(len(staged))
	return staged
}

func (e *Engine) applyCommit(fields *decoder, live bool) {
	transaction, first, time, sends := fields.number(), fields.number(), fields.signed(), fields.number()
	repeats, marked := slices.Collect(fields.positions), slices.Collect(fields.positions)
	e.nextID = max(e.nextID, first+sends-1)
	p := &e.applying
	eachStaged(e.unstage(transaction), p, func(index uint64) {
		if _, repeat := slices.BinarySearch(repeats, index); repeat {
			e.dropStaged(p, live)
			return
		}
		e.Store.Alias(p.message.Position, first+index)
		e.Store.Release(p.message.Position)
		p.message.Position, p.message.Arrived = first+index, time
		for at := range p.targets {
			_, found := slices.BinarySearch(marked, p.targets[at].id)
			p.targets[at].marked = found && p.message.Attempts.Due == 0
		}
		e.enter(p, nil, live)
	})
	for len(fields.rest) > 0 {
		e.applyRemovals(fields, live)
	}
}

func (e *Engine) applyDiscard(transaction uint64, live bool) {
	eachStaged(e.unstage(transaction), &e.applying, func(uint64) { e.dropStaged(&e.applying, live) })
}

func (e *Engine) dropStaged(p *publication, live bool) {
	e.Store.Release(p.message.Position)
	for _, each := range p.targets {
		if target := e.destination(each.id); target != nil && live {
			target.coming.add(-1, p.message.Size)
		}
	}
}
