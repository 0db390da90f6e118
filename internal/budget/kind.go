package budget

// Kind is a sort of state that takes memory.
type Kind uint8

// The stored kinds stay whichever clients leave. Together they may take the capacity.
const (
	// Indexes is the queues' entries and groups, and the table of bodies.
	Indexes Kind = iota
	// Destinations is queues, topics and subscriptions, while they are empty.
	Destinations
	// Selectors is the results of consumers' selectors.
	Selectors
	// Filters is compiled filters, and their index.
	Filters
	// Staged is the sends of open transactions.
	Staged
	// Keys is duplicate keys.
	Keys
	// Routing is what is known of other brokers and of their messages.
	Routing

	// The held kinds end with their clients. Each has a share, so that none can stop sends or another kind.

	// Blocked is the sends that wait for room in a full destination.
	Blocked
	// Incoming is the messages that are partly received, or wait for their files.
	Incoming
	// Outgoing is the deliveries that wait to be written.
	Outgoing
	// Unsettled is the deliveries that wait for an outcome or a commit.
	Unsettled
	// Links is sessions, producers, consumers and transactions.
	Links

	// Kinds counts the kinds.
	Kinds

	firstHeld = Blocked
)

var kindNames = [Kinds]string{
	Indexes: "indexes", Destinations: "destinations", Selectors: "selectors", Filters: "filters", Staged: "staged", Keys: "keys",
	Routing: "routing", Blocked: "blocked", Incoming: "incoming", Outgoing: "outgoing", Unsettled: "unsettled", Links: "links",
}

func (k Kind) String() string { return kindNames[k] }

// loanDivisors says what part of the unused capacity each held kind may borrow.
var loanDivisors = [Kinds]int64{Blocked: 4, Incoming: 8, Outgoing: 8, Unsettled: 2, Links: 4}
