package gateway

import "time"

// HandshakeTimeout is the longest that a new peer has to log in or to connect.
const HandshakeTimeout = 10 * time.Second

// The limits that are not configured. The manual states each that a client can meet.
const (
	minTickInterval = 10 * time.Millisecond

	maxTransactions = 8192 // a JMS session has two while it commits

	// A reader waits for its peer with smallReadSize, and reads a burst with minReadSize to maxReadSize.
	smallReadSize = 2 << 10
	minReadSize   = 64 << 10
	maxReadSize   = 256 << 10
	// minIncomingShare keeps a broker with very little memory from stashing at every pause of a sender.
	minIncomingShare = 2 << 20
	// maxBatchExpansion is about how many times its own size the shortest message takes in a batch.
	maxBatchExpansion = 16
	// A client keeps room for so much file work, and for so many requests.
	keptFileWork = 8
	keptAsks     = 8

	// MaxUnanswered bounds a producer's unanswered sends. The front end keeps its peer to it.
	MaxUnanswered = 4096
	// maxReceivingSize bounds the memory of a client's unfinished messages.
	maxReceivingSize = 32 << 20
	// uploadWeight is what a large message counts against that, which bounds a client's open files.
	uploadWeight = 256 << 10
	// minEarlyUpload is the least body that goes to a file for want of memory.
	minEarlyUpload = 32 << 10
	// maxSyncing bounds all clients' large messages that are being synced, each of which takes a thread.
	maxSyncing = 64
	// maxConverting bounds all clients' large messages that are being converted, each of which takes about 256 KiB.
	maxConverting = 8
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
	// heavyRound is the queue.Cost from which a writer gives way to others, if there are leastCrowd clients.
	heavyRound = 8 << 10
	leastCrowd = 16
	// A consumer gets more bodies while it has less than consumerBacklog unwritten. Once the client has
	// clientBacklog, a consumer gets one at a time.
	consumerBacklog = 64 << 10
	clientBacklog   = 4 << 20
	// A body that is converted in memory may grow to so many times its size, and maxExpansionSlack more.
	maxExpansion      = 32
	maxExpansionSlack = 64 << 10
	// measuringSlice is how much of a body a round measures for a Conversion.
	measuringSlice = 1 << 20
	// touchInterval is how often the core hears that a large delivery is moving.
	touchInterval = 20 * time.Millisecond
)
