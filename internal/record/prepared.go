package record

import "slices"

// Prepare keeps a transaction's sends beyond the end of the run, until a Decide: transaction, name, owner,
// time, sends, and removals to the end.
type Prepare struct {
	Transaction uint64
	// Name is how clients and operators know it, and Owner is the user who began it.
	Name, Owner string
	Time        int64
	Sends       uint64
	Half        Half
	// Removals has the messages that it consumed, which its commit removes.
	Removals []Removal
}

// Half is zero unless the transaction is a half message, about which the broker asks its producers.
type Half struct {
	Topic string
	// CheckAfter is how long after the prepare they are first asked, in milliseconds.
	CheckAfter int64
}

func (r *Prepare) Append(buffer []byte) []byte { return begin(buffer, KindPrepare).prepare(r) }

func (e encoder) prepare(r *Prepare) encoder {
	e = e.number(r.Transaction).text(r.Name).text(r.Owner).signed(r.Time).number(r.Sends).text(r.Half.Topic).signed(r.Half.CheckAfter)
	for index := range r.Removals {
		e = e.removal(&r.Removals[index])
	}
	return e
}

// Decode reads a BlockPrepared too. It reuses nothing.
func (r *Prepare) Decode(data []byte) error {
	d := fieldsOf(data)
	*r = Prepare{Transaction: d.number(), Name: d.text(), Owner: d.text(), Time: d.signed(), Sends: d.number()}
	r.Half = Half{Topic: d.text(), CheckAfter: d.signed()}
	for d.more() {
		var each Removal
		d.removal(&each)
		r.Removals = append(r.Removals, each)
	}
	return d.err
}

// Outcome is how a prepared transaction has ended. The values are stored.
type Outcome uint8

// The outcomes.
const (
	// NoOutcome replaces one that has been forgotten.
	NoOutcome Outcome = iota
	Committed
	RolledBack
	// The heuristic outcomes are an operator's decisions.
	HeuristicCommit
	HeuristicRollback
)

// Commits reports whether the transaction's work has taken effect.
func (o Outcome) Commits() bool { return o == Committed || o == HeuristicCommit }

// IsHeuristic reports whether an operator has decided.
func (o Outcome) IsHeuristic() bool { return o == HeuristicCommit || o == HeuristicRollback }

// Decision is what is remembered of a prepared transaction that has ended: name as a text, owner, outcome.
type Decision struct {
	// Name and Owner are digests.
	Name    DuplicateKey
	Owner   uint32
	Outcome Outcome
}

func (e encoder) decision(r *Decision) encoder {
	return e.bytes(r.Name[:]).number(uint64(r.Owner)).number(uint64(r.Outcome))
}

func (d *decoder) decision() (r Decision) {
	copy(r.Name[:], d.bytes())
	r.Owner = uint32(d.number())
	r.Outcome = Outcome(d.number())
	return r
}

// Decide ends a prepared transaction: decision, window, and the fields of a Commit.
type Decide struct {
	Decision Decision
	// Window is how many decisions are remembered from now on.
	Window int
	// Commit has only its Transaction in a rollback.
	Commit Commit
}

func (r *Decide) Append(buffer []byte) []byte {
	return begin(buffer, KindDecide).decision(&r.Decision).number(uint64(r.Window)).commit(&r.Commit)
}

func (r *Decide) Decode(data []byte) error {
	d := fieldsOf(data)
	r.Decision = d.decision()
	r.Window = int(d.number())
	d.commit(&r.Commit)
	return d.err
}

// Heuristic is a BlockHeuristic: an operator's decision, and the transaction's name in full.
type Heuristic struct {
	Decision Decision
	Name     string
}

func (r *Heuristic) Decode(data []byte) error {
	d := fieldsOf(data)
	*r = Heuristic{Decision: d.decision(), Name: d.text()}
	return d.err
}

// Forget says that a manager is done with an operator's decision, which is then remembered only as the
// latest of the usual ones: decision, window.
type Forget struct {
	Decision Decision
	Window   int
}

func (r *Forget) Append(buffer []byte) []byte {
	return begin(buffer, KindForget).decision(&r.Decision).number(uint64(r.Window))
}

func (r *Forget) Decode(data []byte) error {
	d := fieldsOf(data)
	*r = Forget{Decision: d.decision(), Window: int(d.number())}
	return d.err
}

// Receiver says that a client acknowledges messages in named transactions: its name's digest, as a text.
type Receiver struct{ Name DuplicateKey }

func (r *Receiver) Append(buffer []byte) []byte { return begin(buffer, KindReceiver).bytes(r.Name[:]) }

func (r *Receiver) Decode(data []byte) error {
	d := fieldsOf(data)
	*r = Receiver{}
	copy(r.Name[:], d.bytes())
	return d.err
}

// Prepared writes a transaction that is in doubt. Its sends are written with Staged.
func (w *CheckpointWriter) Prepared(prepared *Prepare) {
	w.write(w.begin(BlockPrepared).prepare(prepared))
}

// Heuristic writes one of the operators' decisions, which come oldest first.
func (w *CheckpointWriter) Heuristic(decided *Heuristic) {
	w.write(w.begin(BlockHeuristic).decision(&decided.Decision).text(decided.Name))
}

// Decisions writes one list of decisions, oldest first, as blocks of a kind that has them.
func (w *CheckpointWriter) Decisions(kind BlockKind, decisions []Decision) {
	const decisionsInABlock = 2048
	for chunk := range slices.Chunk(decisions, decisionsInABlock) {
		block := w.begin(kind)
		for index := range chunk {
			block = block.decision(&chunk[index])
		}
		w.write(block)
	}
}

// EachDecision visits the decisions of a block that Decisions wrote.
func EachDecision(block []byte, visit func(Decision)) error {
	d := fieldsOf(block)
	for d.more() {
		each := d.decision()
		if d.err == nil {
			visit(each)
		}
	}
	return d.err
}
