package api

// Memory says what holds the broker's memory, and who.
type Memory struct {
	// The setting limits.memory. Parts of it are kept for bodies and for consumers, so sends are refused before it is all in use.
	Limit int64 `json:"limit"`
	// The sum of the uses.
	Bytes int64 `json:"bytes"`
	// The kinds that are in use, largest first.
	Uses []MemoryUse `json:"uses"`
	// The five clients that hold the most, largest first.
	Clients []ClientMemory `json:"clients"`
	// The five destinations that hold the most, largest first.
	Destinations []DestinationMemory `json:"destinations"`
}

// MemoryUse is the memory of one kind.
type MemoryUse struct {
	// The label of the kind in the metric towline_memory_bytes.
	Kind string `json:"kind"`
	// The kind in plain words.
	Description string `json:"description"`
	Bytes       int64  `json:"bytes"`
}

// ClientMemory is the memory that one connection is responsible for.
type ClientMemory struct {
	// The connection's id, by which it can be closed.
	Connection string `json:"connection"`
	Address    string `json:"address"`
	User       string `json:"user"`
	ClientID   string `json:"client_id"`
	Bytes      int64  `json:"bytes"`
	// The kinds that it holds, largest first.
	Uses []MemoryUse `json:"uses"`
}

// DestinationMemory is the memory of one destination, without its messages' bodies and what its clients hold.
type DestinationMemory struct {
	Name string `json:"name"`
	// One of queue, topic, subscription, pull-group, relay and outbox.
	Kind     string `json:"kind"`
	Bytes    int64  `json:"bytes"`
	Messages int64  `json:"messages"`
}
