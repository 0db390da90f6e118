package broker

// DefaultLastValueKey is the property that a last-value queue goes by, unless another is named.
const DefaultLastValueKey = "_AMQ_LVQ_NAME"

// QueueOptions is what an address can ask of its queue. The queue keeps them until it is deleted.
type QueueOptions struct {
	// LastValueKey names the property by which a new message replaces a waiting one.
	LastValueKey string
	// Exclusive gives the whole queue to one consumer at a time.
	Exclusive bool
}
