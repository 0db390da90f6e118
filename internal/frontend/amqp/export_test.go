package amqpfront

import "github.com/towline-mq/towline/internal/gateway"

// WithKnownTransactionIDs is a protocol whose transactions have ids that a script can name: 1, and then their number.
type WithKnownTransactionIDs struct{ *Protocol }

func (p WithKnownTransactionIDs) Accept(client *gateway.Client) gateway.Conn {
	c, _ := p.Protocol.Accept(client).(*Conn)
	c.transactions.prefix = 1
	return c
}
