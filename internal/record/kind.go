package record

// Kind is a journal record's first byte.
type Kind byte

// The kinds. Each has the type of the same name, unless its comment names another.
const (
	KindStart    Kind = 1
	KindStop     Kind = 2
	KindCreate   Kind = 3
	KindDelete   Kind = 4
	KindAmend    Kind = 5
	KindPublish  Kind = 6 // Publication; has a body
	KindStage    Kind = 7 // has a body
	KindCommit   Kind = 8
	KindDiscard  Kind = 9
	KindRemove   Kind = 10 // Removal
	KindMark     Kind = 11 // Marks
	KindUnmark   Kind = 12 // Marks
	KindAttempts Kind = 13
	KindMove     Kind = 14
	KindTransfer Kind = 15
	KindPause    Kind = 16
	KindAdvert   Kind = 17
	KindForward  Kind = 18
	KindSeen     Kind = 19 // Publication, of a routed message that enters no queue

	// The rest need format 2.

	KindMerge      Kind = 20
	KindPrepare    Kind = 21
	KindDecide     Kind = 22
	KindForget     Kind = 23
	KindReceiver   Kind = 24
	KindFire       Kind = 26 // may have a body
	KindTrim       Kind = 27
	KindCursors    Kind = 28
	KindSetAside   Kind = 29
	KindInclusion  Kind = 30
	KindRewindPart Kind = 31
	KindRewind     Kind = 32
	KindFork       Kind = 33 // has a body
	KindAbandon    Kind = 34

	// LastKind is the highest in use.
	LastKind = KindAbandon
)

// KindOf returns a record's kind, or 0 for an empty record.
func KindOf(data []byte) Kind {
	if len(data) == 0 {
		return 0
	}
	return Kind(data[0])
}

func begin(buffer []byte, kind Kind) encoder { return append(buffer, byte(kind)) }

// Start begins a run of the broker: first id.
type Start struct{ FirstID uint64 }

func (r *Start) Append(buffer []byte) []byte { return begin(buffer, KindStart).number(r.FirstID) }

func (r *Start) Decode(data []byte) error {
	d := fieldsOf(data)
	r.FirstID = d.number()
	return d.err
}

// Stop ends a run in which every client has disconnected. It has no fields.
type Stop struct{}

func (*Stop) Append(buffer []byte) []byte { return begin(buffer, KindStop) }
