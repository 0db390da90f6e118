package harness

import (
	"fmt"

	"github.com/towline-mq/towline/internal/openwire"
)

// WireBranch is an XA transaction, as one peer works in it or ends it.
type WireBranch struct {
	ID   openwire.TransactionID
	peer *OpenWirePeer
}

// Branch names one, and sends nothing.
func (p *OpenWirePeer) Branch(global string) WireBranch {
	return WireBranch{openwire.TransactionID{Kind: openwire.TypeXATransactionID, Format: 7, Global: global, Branch: "b"}, p}
}

// String returns the id as an operator sees it.
func (b WireBranch) String() string {
	return fmt.Sprintf("%d:%x:%x", b.ID.Format, b.ID.Global, b.ID.Branch)
}

// Step returns the command for an operation.
func (b WireBranch) Step(operation openwire.TransactionOperation) *openwire.TransactionInfo {
	return &openwire.TransactionInfo{Connection: b.peer.ID, Transaction: b.ID, Operation: operation}
}

// Try does an operation, and returns its refusal.
func (b WireBranch) Try(operation openwire.TransactionOperation) error {
	return b.peer.TryDo(b.Step(operation))
}

// Do does each operation in turn.
func (b WireBranch) Do(operations ...openwire.TransactionOperation) WireBranch {
	b.peer.t.Helper()
	for _, each := range operations {
		b.peer.Do(b.Step(each))
	}
	return b
}

// Send sends texts in the branch, and as a client does waits for no response.
func (b WireBranch) Send(to openwire.Destination, texts ...string) WireBranch {
	b.peer.t.Helper()
	producer := b.peer.Producer(to)
	for _, text := range texts {
		message := producer.Stamp(WireText(text))
		message.Transaction = b.ID
		b.peer.Post(message)
	}
	return b
}

// Consume requires a consumer's next messages to be these texts, and acknowledges them in the branch.
func (b WireBranch) Consume(from WireConsumer, texts ...string) WireBranch {
	b.peer.t.Helper()
	ack := from.Ack(openwire.AckStandard, from.Expect(texts...)...)
	ack.Transaction = b.ID
	b.peer.Post(ack)
	return b
}

// Recover returns the global ids of the prepared branches.
func (p *OpenWirePeer) Recover() (globals []string) {
	p.t.Helper()
	response, err := p.TryAsk(&openwire.TransactionInfo{Connection: p.ID, Operation: openwire.Recover})
	Check(p.t, err)
	listed, isList := response.(*openwire.DataArrayResponse)
	if !isList {
		p.t.Fatalf("a recover was answered with %v", response.Type())
	}
	for _, each := range listed.Transactions {
		globals = append(globals, each.Global)
	}
	return globals
}

// LeaveInDoubt prepares a branch that moves a new message, whose text is its global id, from one queue to another. Its connection then breaks.
func (b *Broker) LeaveInDoubt(global, from, to string) WireBranch {
	b.t.Helper()
	peer := b.OpenWire()
	defer peer.Crash()
	peer.Producer(WireQueue(from)).Send(global)
	return peer.Branch(global).Do(openwire.Begin).Consume(peer.Consumer(WireQueue(from), 1), global).Send(WireQueue(to), global).Do(openwire.End, openwire.Prepare)
}
