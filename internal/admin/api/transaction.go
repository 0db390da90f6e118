package api

import "time"

// Transaction is one that is prepared, and in doubt until its manager or an operator decides it.
type Transaction struct {
	// The XA id, as FORMAT:GLOBAL:BRANCH with the last two in hexadecimal.
	ID string `json:"id"`
	// The user who began it.
	User     string    `json:"user"`
	Prepared time.Time `json:"prepared"`
	// The messages that a commit delivers. One for several subscriptions counts once.
	Sends int64 `json:"sends"`
	// The messages that a commit removes, and a rollback returns.
	Consumed int64 `json:"consumed"`
	// The queues and subscriptions that it concerns, at most 20.
	Queues []TransactionQueue `json:"queues"`
	// How many it concerns in all.
	QueueCount int `json:"queue_count"`
}

// TransactionQueue is what a prepared transaction has for one queue, and from it.
type TransactionQueue struct {
	Queue    string `json:"queue"`
	Sends    int64  `json:"sends"`
	Consumed int64  `json:"consumed"`
}
