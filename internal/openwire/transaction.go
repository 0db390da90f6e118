package openwire

// TransactionOperation is what a TransactionInfo asks for.
type TransactionOperation uint8

const (
	Begin TransactionOperation = iota
	Prepare
	CommitOnePhase
	CommitTwoPhase
	Rollback
	Recover
	Forget
	End
)

// TransactionInfo is one step of a local or an XA transaction.
type TransactionInfo struct {
	Header
	Connection  ConnectionID
	Transaction TransactionID // zero for Recover
	Operation   TransactionOperation
}

func (*TransactionInfo) Type() Type { return TypeTransactionInfo }

func (i *TransactionInfo) code(c *coder) {
	i.Header.code(c)
	c.connectionID(&i.Connection)
	c.transactionID(&i.Transaction)
	c.uint8((*uint8)(&i.Operation))
}
