package gateway

import (
	"errors"
	"fmt"

	"github.com/towline-mq/towline/internal/amqp"
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/store"
)

// Classes of refusal that only the gateway makes. The engine passes them through.
const (
	unknownTransaction broker.Code = 128 + iota
	notImplemented
	stolen
)

func refuse(code broker.Code, format string, arguments ...any) *broker.Error {
	return &broker.Error{Code: code, Text: fmt.Sprintf(format, arguments...)}
}

func errUnknownTransaction(id []byte) *broker.Error {
	return refuse(unknownTransaction, "the connection has no open transaction %x", id)
}

func errStolen() *broker.Error {
	return refuse(stolen, "another link was attached with this link's name")
}

func errStoring(err error) *broker.Error {
	code := broker.Internal
	if errors.Is(err, store.ErrFull) {
		code = broker.LimitExceeded
	}
	return refuse(code, "cannot store the message: %v", err)
}

// wireError gives a refusal, which may be nil, as the peer sees it.
func wireError(cause *broker.Error) *amqp.Error {
	if cause == nil {
		return nil
	}
	converted := &amqp.Error{Condition: conditionOf(cause.Code), Description: cause.Text}
	if cause.Code == broker.ClientIDTaken {
		converted.Info = amqp.Fields{"invalid-field": amqp.Symbol("container-id")}
	}
	return converted
}

func conditionOf(code broker.Code) amqp.Symbol {
	switch code {
	case broker.Invalid, broker.ClientIDTaken:
		return amqp.ConditionInvalidField
	case broker.NotFound:
		return amqp.ConditionNotFound
	case broker.NotAllowed:
		return amqp.ConditionNotAllowed
	case broker.Unauthorized:
		return amqp.ConditionUnauthorizedAccess
	case broker.InUse:
		return amqp.ConditionResourceLocked
	case broker.LimitExceeded:
		return amqp.ConditionResourceLimitExceeded
	case broker.Deleted:
		return amqp.ConditionResourceDeleted
	case broker.OutOfOrder:
		return amqp.ConditionPreconditionFailed
	case broker.Forced:
		return amqp.ConditionDetachForced
	case broker.RolledBack:
		return amqp.ConditionTransactionRollback
	case broker.TooLarge:
		return amqp.ConditionMessageSizeExceeded
	case broker.Malformed:
		return amqp.ConditionDecodeError
	case unknownTransaction:
		return amqp.ConditionTransactionUnknownID
	case notImplemented:
		return amqp.ConditionNotImplemented
	case stolen:
		return amqp.ConditionStolen
	default:
		return amqp.ConditionInternalError
	}
}
