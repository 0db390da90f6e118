package replica

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/towline-mq/towline/internal/store"
)

// A configuration file may be this many changes behind the cluster.
const rememberedLists = 16

// Roster says who is in the cluster. It is replicated and stored as JSON, so add fields and rename none.
type Roster struct {
	// Version rises with each change.
	Version uint64 `json:"version"`
	// While a member is rebuilt, its name has two seats: the lost one first.
	Seats []Seat `json:"seats"`
	// Forming is set until every founding member votes. Nothing is confirmed before.
	Forming bool `json:"forming,omitempty"`
	// Lists has the names of the members, now and before, the latest last.
	Lists [][]string `json:"lists"`
	// Configuration is the digest of the one in force, and Superseded has those before, the latest last.
	// A leader of a release without them drops both, and the next that has them starts afresh.
	Configuration string   `json:"configuration,omitempty"`
	Superseded    []string `json:"superseded,omitempty"`
	// Format is that of the members' stores, or 0 for format 1. It never falls.
	Format store.Format `json:"format,omitempty"`
}

// Seat is one member's place.
type Seat struct {
	Name    string `json:"name"`
	Address string `json:"address"`
	// ID is 0 until a broker takes the seat. A new data directory has a new one.
	ID    uint64 `json:"id,omitempty"`
	Voter bool   `json:"voter,omitempty"`
	// Endpoints has the HOST:PORT of each of its listeners, by key.
	Endpoints map[string]string `json:"endpoints,omitempty"`
}

// Founding returns the first roster of a cluster, in which only the founder is seated.
func Founding(founder Seat, members map[string]string) Roster {
	roster := Roster{Version: 1, Forming: len(members) > 1}
	for _, name := range slices.Sorted(maps.Keys(members)) {
		seat := Seat{Name: name, Address: members[name]}
		if name == founder.Name {
			seat.ID, seat.Voter, seat.Endpoints = founder.ID, true, founder.Endpoints
		}
		roster.Seats = append(roster.Seats, seat)
	}
	roster.Lists = [][]string{roster.Names()}
	return roster
}

// ParseRoster reads what Encode wrote.
func ParseRoster(encoded []byte) (roster Roster, err error) {
	if err := json.Unmarshal(encoded, &roster); err != nil {
		return roster, fmt.Errorf("reading the list of members: %w", err)
	}
	if roster.Format > store.NewestFormat {
		return roster, fmt.Errorf("the cluster has data of format %d, and this release reads formats up to %d: upgrade it", roster.Format, store.NewestFormat)
	}
	return roster, nil
}

func (r Roster) Encode() []byte {
	encoded, _ := json.Marshal(r) //nolint:errchkjson // It holds only text and numbers.
	return encoded
}

// Names returns the members' names, sorted.
func (r Roster) Names() (names []string) {
	for _, seat := range r.Seats {
		names = append(names, seat.Name)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Knows reports whether these sorted names are, or have been, the cluster's members.
func (r Roster) Knows(names []string) bool {
	return slices.ContainsFunc(r.Lists, func(list []string) bool { return slices.Equal(list, names) })
}

// Seat returns the seat that has an id.
func (r Roster) Seat(id uint64) (seat Seat, found bool) {
	if at := slices.IndexFunc(r.Seats, func(each Seat) bool { return each.ID == id && id != 0 }); at >= 0 {
		return r.Seats[at], true
	}
	return seat, false
}

// Named returns the latest seat of a name.
func (r Roster) Named(name string) (seat Seat, found bool) {
	for _, each := range r.Seats {
		if each.Name == name {
			seat, found = each, true
		}
	}
	return seat, found
}

// Voters counts the seats that vote.
func (r Roster) Voters() int { return len(r.confState().Voters) }

func (r Roster) confState() *pb.ConfState {
	state := new(pb.ConfState)
	for _, seat := range r.Seats {
		if seat.Voter {
			state.Voters = append(state.Voters, seat.ID)
		} else if seat.ID != 0 {
			state.Learners = append(state.Learners, seat.ID)
		}
	}
	return pb.EnsureConfState(state)
}

// withSeats returns the next version.
func (r Roster) withSeats(seats []Seat) Roster {
	r.Version, r.Seats = r.Version+1, seats
	r.Forming = r.Forming && slices.ContainsFunc(seats, func(each Seat) bool { return !each.Voter })
	if names := r.Names(); !slices.Equal(names, r.Lists[len(r.Lists)-1]) {
		r.Lists = append(slices.Clone(r.Lists[max(len(r.Lists)-rememberedLists, 0):]), names)
	}
	return r
}

func (r Roster) without(unwanted func(Seat) bool) []Seat {
	return slices.DeleteFunc(slices.Clone(r.Seats), unwanted)
}

// replacing returns the seats with one changed.
func (r Roster) replacing(changed Seat) []Seat {
	seats := slices.Clone(r.Seats)
	seats[slices.IndexFunc(seats, func(each Seat) bool { return each.ID == changed.ID })] = changed
	return seats
}

// changesTo returns what Raft must be told. No roster changes more than one voter.
func (r Roster) changesTo(next Roster) (changes []*pb.ConfChange) {
	for _, seat := range next.Seats {
		if known, found := r.Seat(seat.ID); seat.Voter && !known.Voter {
			changes = append(changes, &pb.ConfChange{Type: pb.ConfChangeAddNode.Enum(), NodeId: new(seat.ID)})
		} else if !found && seat.ID != 0 {
			changes = append(changes, &pb.ConfChange{Type: pb.ConfChangeAddLearnerNode.Enum(), NodeId: new(seat.ID)})
		}
	}
	for _, seat := range r.Seats {
		if _, kept := next.Seat(seat.ID); !kept && seat.ID != 0 {
			changes = append(changes, &pb.ConfChange{Type: pb.ConfChangeRemoveNode.Enum(), NodeId: new(seat.ID)})
		}
	}
	return changes
}
