package gateway

import "time"

// HandshakeTimeout is the longest that a new peer has to log in or to connect.
const HandshakeTimeout = 10 * time.Second

// The limits that are not configured. The manual states each that a client can meet.
const (
	minTickInterval = 10 * time.Millisecond

	maxTransactions = 8192 // a JMS session has two while it commits

	// MaxUnanswered bounds a producer's unanswered sends. The front end keeps its peer to it.
	MaxUnanswered = 4096
	// maxReceivingSize bounds the memory of a client's unfinished messages.
	maxReceivingSize = 32 << 20
	// uploadMemory is about what the store buffers for one large message.
	uploadMemory = 256 << 10
	// refusalGrace is how long a refused message may go on arriving before it is cut off.
	refusalGrace = time.Second
	// maxFinishing bounds a client's large messages that are being synced, and maxDeferredSize the
	// memory of what waits behind them. At either the reader pauses.
	maxFinishing    = 16
	maxDeferredSize = 4 << 20
	// MaxSpoolSize pauses the reader when so much of large messages waits for the disk.
	MaxSpoolSize = 4 << 20
	// minPacedSize is the size from which a message is paced.
	minPacedSize = 1 << 20
	// A broker keeps maxPartials broken transfers from other brokers, each for partialLifetime.
	maxPartials     = 64
	partialLifetime = 30 * time.Minute

	// consumerWindow is how far the core may deliver ahead of what is written, in queue.Cost.
	consumerWindow = 4 << 20
	// roundSize is how much the writer reads from the store for one write.
	roundSize = 256 << 10
	// A consumer gets more bodies while it has less than consumerBacklog unwritten. Once the client has
	// clientBacklog, a consumer gets one at a time.
	consumerBacklog = 64 << 10
	clientBacklog   = 4 << 20
	// A body that is converted in memory may grow to so many times its size, and maxExpansionSlack more.
	maxExpansion      = 32
	maxExpansionSlack = 64 << 10
	// touchInterval is how often the core hears that a large delivery is moving.
	touchInterval = 20 * time.Millisecond
)
