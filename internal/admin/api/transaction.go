package api

import "time"

// Transaction is one that is prepared, and in doubt until its manager or an operator decides it.
type Transaction struct {
	// The XA id, as FORMAT:GLOBAL:BRANCH with the last two in hexadecimal. A half message has half:GROUP:NUMBER.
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
	// Set for a half message of a RocketMQ producer.
	Half *HalfMessage `json:"half,omitempty"`
}

// HalfMessage is a transactional message whose producer has not yet said whether its own transaction has committed.
type HalfMessage struct {
	ProducerGroup string `json:"producer_group"`
	Topic         string `json:"topic"`
	// How often the group's producers have been asked, since the broker started or became the leader.
	Checks int `json:"checks"`
}

// TransactionQueue is what a prepared transaction has for one queue, and from it.
type TransactionQueue struct {
	Queue    string `json:"queue"`
	Sends    int64  `json:"sends"`
	Consumed int64  `json:"consumed"`
}
