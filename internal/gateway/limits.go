package gateway

import (
	"time"

	"github.com/towline-mq/towline/internal/amqp"
	"github.com/towline-mq/towline/internal/filter"
)

// The limits that are not configured. docs/amqp.md states each.
const (
	// handshakeTimeout bounds the protocol header and SASL, or the header and open.
	handshakeTimeout = 10 * time.Second
	// openTimeout bounds the gap after SASL: Qpid JMS opens a connection only when it is first used.
	openTimeout = 24 * time.Hour
	// closeGrace is how long a peer has to take the broker's last frames.
	closeGrace = time.Second

	// maxStrangers is how many sockets may be open beyond the limit of connections.
	maxStrangers = 4096

	// maxFrameSize holds an attach with the longest selector.
	maxFrameSize = filter.MaxLength + amqp.MaxPerformativeSize
	// maxFilterMemory bounds the compiled filters of a connection's receivers.
	maxFilterMemory = 256 << 20

	maxTransactions   = 8192 // a JMS session has two while it commits
	coordinatorCredit = 64
	maxRequestSize    = 4 << 10 // of a declare or a discharge

	// producerCredit bounds a link's unanswered sends.
	producerCredit = 4096
	// maxArrivingSize bounds the memory of a connection's unfinished messages.
	maxArrivingSize = 32 << 20
	// uploadMemory is about what the store buffers for one large message.
	uploadMemory = 256 << 10
	// refusalGrace is how long a refused message may go on arriving before its link is detached.
	refusalGrace = time.Second
	// maxFinishing bounds a connection's large messages that are being synced, and maxDeferredSize the
	// memory of what waits behind them. At either the reader pauses.
	maxFinishing    = 16
	maxDeferredSize = 4 << 20
	// maxSpoolSize pauses the reader when so much of large messages waits for the disk, and
	// sessionSpoolSize holds a session's window before that. Between them is room for a short path's window.
	maxSpoolSize     = 4 << 20
	sessionSpoolSize = 512 << 10
	// A message is paced from minPacedSize on, with a window between these two powers of two.
	minPacedSize   = 1 << 20
	minPacedWindow = 512 << 10
	maxPacedWindow = 64 << 20
	// pacedDelay is how long a paced window should take to arrive.
	pacedDelay = 4 * time.Millisecond
	// pacedGain is how much faster a message must come for twice the window to be worth it.
	pacedGain = 1.15
	// maxUnseenDrains pauses the reader of a peer that asks for drains and does not read the answers.
	maxUnseenDrains = 1 << 14

	// consumerWindow is how far the engine may deliver ahead of what is written, in queue.Cost.
	consumerWindow = 4 << 20
	// roundSize is how much the writer reads from the store for one write.
	roundSize = 256 << 10
	// A link gets more bodies while it has less than linkBacklog unwritten. Once the connection has
	// connectionBacklog, a link gets one at a time.
	linkBacklog       = 64 << 10
	connectionBacklog = 4 << 20
	// maxUnsent is what may wait in the socket ahead of a small message, once a large one is sent.
	maxUnsent = 128 << 10
	// stuckWriteTime is how long a write takes before why blames the peer for not reading.
	stuckWriteTime = time.Second
	// touchInterval is how often the engine hears that a large delivery is moving.
	touchInterval = 20 * time.Millisecond
)
