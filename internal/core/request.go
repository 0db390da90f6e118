package core

import "github.com/towline-mq/towline/internal/broker"

// Request is a command that does not come with every message. Each is a struct of this package.
type Request interface {
	run(*client) Answer
}

// Answer is the result of a Request. Each request says which fields it fills, beside Err.
type Answer struct {
	Err *broker.Error
	// Name is that of a temporary destination.
	Name string
	// Browses says that a consumer takes nothing, and Subscribes that it reads a subscription.
	Browses, Subscribes bool
	// ReadOnly says that a prepare found no work.
	ReadOnly     bool
	Names        []string
	Subscription StoredSubscription
	Advert       []byte
	Description  *Description

	// These are for clients that read by offset.
	Partitions int
	Offsets    Offsets
	Offset     uint64
	Found      bool
	Pulled     *PullResult
	Inherited  []bool
}
