package api

// The roles of a Member.
const (
	RoleLeader   = "leader"
	RoleFollower = "follower"
	RoleLearner  = "learner"
	RoleInvited  = "invited"
)

// The states of a Member's configuration.
const (
	ConfigurationCurrent = "current"
	ConfigurationStale   = "stale"
	ConfigurationPending = "pending"
)

// Cluster is the leader's view of the members, or while there is none, the view of the member that was asked.
type Cluster struct {
	// The cluster's identity, once it has formed.
	ID string `json:"id,omitempty"`
	// The member whose view this is.
	Name string `json:"name"`
	// The member that serves the clients, or empty.
	Leader string `json:"leader"`
	// Why this member cannot serve clients now, if it cannot.
	Waiting string `json:"waiting,omitempty"`
	// Rises with each election.
	Term uint64 `json:"term"`
	// The index of the last entry that a majority holds.
	Committed uint64 `json:"committed"`
	// The data format in force. Left out for a single broker, which always has the newest, and until the member has joined.
	Format int `json:"format,omitempty"`
	// The members that keep the cluster from a newer format: they run an older release, or do not answer. Only the leader's view has it.
	FormatHeldBy []string `json:"format_held_by,omitempty"`
	// A single broker has none.
	Members []Member `json:"members"`
}

// Member is one broker of a cluster.
type Member struct {
	Name string `json:"name"`
	// Tells it from an earlier or later broker of that name. It changes with the data directory.
	ID string `json:"id"`
	// Where the other members reach it.
	Address string `json:"address"`
	// One of leader, follower, learner (it catches up, and does not vote) and invited (it has yet to start).
	Role string `json:"role"`
	// Whether it answers.
	Up bool `json:"up"`
	// The committed entries that it is not known to hold. Only the leader's view has it.
	Lag uint64 `json:"lag"`
	// Whether its disk has no room for messages. Only the leader's view has it for the others.
	DiskFull bool `json:"disk_full"`
	// One of current (it is the one in force), stale (the leader has since loaded a change) and pending (no leader has loaded it). Left out if it is unknown.
	Configuration string `json:"configuration,omitempty"`
	// Where its clients connect.
	AMQP string `json:"amqp,omitempty"`
	// Its HTTP port.
	HTTP string `json:"http,omitempty"`
}

// NewMember adds a member.
type NewMember struct {
	Name string `json:"name"`
	// The HOST:PORT at which the other members reach it.
	Address string `json:"address"`
}

// Leadership names a leader.
type Leadership struct {
	// In a request it may be left out, for the member that is best placed.
	Leader string `json:"leader,omitempty"`
	// In a request, the member that is to give up the lead. If it does not lead, nothing changes.
	From string `json:"from,omitempty"`
}
