package offline

import (
	"slices"
	"time"
)

// Report is what is wrong with a store, and what can be kept of it. Its JSON
// form is public.
type Report struct {
	// Queues counts subscriptions and the backlogs of routes too. Messages and
	// Bytes are of those that are sound, once for each queue that has them.
	Queues   int   `json:"queues"`
	Messages int64 `json:"messages"`
	Bytes    int64 `json:"bytes"`
	// Prepared counts the transactions in doubt, whose sends are not among the Messages.
	Prepared int `json:"prepared_transactions"`
	// Retained counts the sound messages that topics retain or delay for that. They are not among the Messages either.
	Retained int64 `json:"retained_messages"`
	// Records counts those that were replayed from the journal.
	Records        int  `json:"records"`
	TornTail       bool `json:"torn_tail"`
	CheckpointLost bool `json:"checkpoint_lost"`

	Damage       []Damage      `json:"damage"`
	Lost         []LostMessage `json:"lost_messages"`
	Transactions []Transaction `json:"broken_transactions"`
	StandIns     []StandIn     `json:"stand_in_queues"`
}

// Damage is a store.Damage.
type Damage struct {
	File       string `json:"file"`
	Offset     int64  `json:"offset"`
	Length     int64  `json:"length,omitempty"`
	Reason     string `json:"reason"`
	Unreadable bool   `json:"unreadable_records"`
	Records    uint64 `json:"records,omitempty"`
}

// LostMessage is a message whose body is damaged. The Queue of a retained one is topic://NAME.
type LostMessage struct {
	Queue         string    `json:"queue"`
	ID            uint64    `json:"id,string"`
	Size          int64     `json:"size"`
	Arrived       time.Time `json:"arrived"`
	Group         string    `json:"group,omitempty"`
	OrderingGroup string    `json:"ordering_group,omitempty"`
	File          string    `json:"file"`
	Offset        int64     `json:"offset"`
}

// The states of a Transaction.
const (
	// Partial is committed, and some of its sends may be among the unreadable records.
	Partial = "partial"
	// Undecided has no commit or rollback that can be read, and is rolled back.
	Undecided = "undecided"
	// InDoubt stays prepared, though it lacks sends or its decision may be among the unreadable records.
	InDoubt = "in-doubt"
)

// Transaction is one that unreadable records may have broken.
type Transaction struct {
	ID uint64 `json:"id,string"`
	// Name is set if it was prepared.
	Name  string `json:"name,omitempty"`
	State string `json:"state"`
	// Missing counts the sends of a partial one, or of one in doubt, that were not found.
	Missing uint64 `json:"missing"`
	// Sends are those that were found: dropped if it is undecided, and else kept.
	Sends []Sends `json:"sends"`
}

// Sends counts a transaction's messages for one queue.
type Sends struct {
	Queue    string `json:"queue"`
	Messages int    `json:"messages"`
}

// StandIn is a queue that holds the messages of one whose definition is lost.
type StandIn struct {
	Queue    string `json:"queue"`
	Messages int64  `json:"messages"`
}

func newReport() *Report {
	return &Report{Damage: []Damage{}, Lost: []LostMessage{}, Transactions: []Transaction{}, StandIns: []StandIn{}}
}

// Unreadable reports whether something is lost that the report cannot name.
func (r *Report) Unreadable() bool {
	return slices.ContainsFunc(r.Damage, func(each Damage) bool { return each.Unreadable })
}
