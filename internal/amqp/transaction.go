package amqp

import "fmt"

// TxnRequest is the body of a message to a coordinator: a declare or a discharge.
type TxnRequest struct {
	Discharge bool
	Global    bool   // a declare names a distributed transaction; never encoded
	TxnID     []byte // of a discharge; points into the input
	Fail      bool   // a discharge rolls back
}

// AppendDeclare appends a whole message that asks a coordinator for a local transaction.
func AppendDeclare(b []byte) []byte {
	return append(AppendDescriptor(AppendDescriptor(b, DescriptorValue), DescriptorDeclare), codeList0)
}

// AppendDischarge appends a whole message that commits a transaction, or rolls it back if fail is set.
func AppendDischarge(b, txnID []byte, fail bool) []byte {
	var w fieldWriter
	w.begin(AppendDescriptor(b, DescriptorValue), DescriptorDischarge)
	w.put(AppendBinary(w.b, txnID))
	w.put(AppendBool(w.b, fail))
	return w.end()
}

// DecodeTxnRequest reads a whole message that was sent to a coordinator.
func DecodeTxnRequest(message []byte) (TxnRequest, error) {
	c := NewCursor(message)
	for c.Descriptor() != DescriptorValue && c.err == nil {
		c.Skip()
	}
	var request TxnRequest
	descriptor := c.Descriptor()
	list := c.List()
	switch descriptor {
	case DescriptorDeclare:
		request.Global = !list.Null()
	case DescriptorDischarge:
		request = TxnRequest{Discharge: true, TxnID: list.txnID(), Fail: list.Bool()}
	default:
		list.Fail(ErrType)
	}
	if list.err != nil {
		return TxnRequest{}, fmt.Errorf("message is neither a declare nor a discharge: %w", list.err)
	}
	return request, nil
}
