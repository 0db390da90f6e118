package core

const (
	// bytesPerUnit weighs the bytes that wait for the disk against units of work.
	bytesPerUnit = 64
	// smallSend is the largest that a client with a light load may send while the disk is behind.
	smallSend = 4 << 10
)

// demand is how much a client has asked of the core lately.
type demand struct {
	// dear says that its last turn had a send which was more than a light load by itself.
	dear bool
	// owed is the work that it has left for the disk and the engine since its records were last all
	// applied, and last is the sequence of the latest of them.
	owed int
	last uint64
}

// turn measures one client's commands in one hold of the lock.
type turn struct {
	core   *Core
	before demand

	// The engine's readings at the start, and its work after the last command.
	firstWork, firstDebt, lastWork uint64

	commands, sends, loggedBytes int
	dear                         bool
}

// beginTurn takes nil for a client that is not connected.
func (c *Core) beginTurn(from *client) turn {
	begun := turn{core: c, firstWork: c.engine.Work(), firstDebt: c.engine.Incurred()}
	begun.lastWork = begun.firstWork
	if from != nil {
		begun.before = from.demand
	}
	if begun.before.last <= c.store.Applied() {
		begun.before.owed = 0
	}
	return begun
}

func (t *turn) work() int { return t.commands + int(t.lastWork-t.firstWork) }

// added returns what the turn has left for the disk and the engine.
func (t *turn) added() int {
	return int(t.core.engine.Incurred()-t.firstDebt) + t.loggedBytes/bytesPerUnit
}

func (t *turn) isLogged(send *Send) bool { return send.Durable || t.core.member != nil }

// mustWait reports whether a command has to wait while the core is congested. send is nil for any other command.
func (t *turn) mustWait(send *Send) bool {
	switch {
	case t.before.owed+t.added() > lightLoad:
		return true
	case send == nil:
		return false
	case t.core.store.Overflow() > maxBacklog && !send.Durable:
		return true
	default:
		return t.isLogged(send) && (t.before.dear || len(send.Wire) > smallSend)
	}
}

// count follows each command.
func (t *turn) count(send *Send) {
	work := t.core.engine.Work()
	if send != nil {
		t.sends++
		t.dear = t.dear || work-t.lastWork > lightLoad
		if t.isLogged(send) {
			t.loggedBytes += len(send.Wire)
		}
	}
	t.lastWork = work
	t.commands++
}

func (t *turn) end(from *client) {
	if from == nil || t.commands == 0 {
		return
	}
	if t.sends > 0 {
		from.demand.dear = t.dear
	}
	added := t.added()
	from.demand.owed = t.before.owed + added
	if added > 0 {
		from.demand.last = t.core.engine.Horizon()
	}
}
