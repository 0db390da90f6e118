package amqpfront_test

import (
	"github.com/towline-mq/towline/internal/amqp"
	"github.com/towline-mq/towline/internal/filter"
)

// The limits that the manual states.
const (
	maxFrameSize     = filter.MaxLength + amqp.MaxPerformativeSize
	consumerWindow   = 4 << 20
	maxReceivingSize = 32 << 20
	uploadWeight     = 256 << 10
	producerCredit   = 4096
	maxTransactions  = 8192
)
