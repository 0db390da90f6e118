package gateway

import (
	"errors"
	"fmt"

	"github.com/towline-mq/towline/internal/amqp"
	"github.com/towline-mq/towline/internal/engine"
	"github.com/towline-mq/towline/internal/store"
)

// Classes of refusal that only the gateway makes. The engine passes them through.
const (
	unknownTransaction engine.Code = 128 + iota
	notImplemented
	stolen
)

func refuse(code engine.Code, format string, arguments ...any) *engine.Error {
	return &engine.Error{Code: code, Text: fmt.Sprintf(format, arguments...)}
}

func errUnknownTransaction(id []byte) *engine.Error {
	return refuse(unknownTransaction, "the connection has no open transaction %x", id)
}

func errStolen() *engine.Error {
	return refuse(stolen, "another link was attached with this link's name")
}

func errStoring(err error) *engine.Error {
	code := engine.Internal
	if errors.Is(err, store.ErrFull) {
		code = engine.LimitExceeded
	}
	return refuse(code, "cannot store the message: %v", err)
}

// wireError gives a refusal, which may be nil, as the peer sees it.
func wireError(cause *engine.Error) *amqp.Error {
	if cause == nil {
		return nil
	}
	converted := &amqp.Error{Condition: conditionOf(cause.Code), Description: cause.Text}
	if cause.Code == engine.ClientIDTaken {
		converted.Info = amqp.Fields{"invalid-field": amqp.Symbol("container-id")}
	}
	return converted
}

func conditionOf(code engine.Code) amqp.Symbol {
	switch code {
	case engine.Invalid, engine.ClientIDTaken:
		return amqp.ConditionInvalidField
	case engine.NotFound:
		return amqp.ConditionNotFound
	case engine.NotAllowed:
		return amqp.ConditionNotAllowed
	case engine.Unauthorized:
		return amqp.ConditionUnauthorizedAccess
	case engine.InUse:
		return amqp.ConditionResourceLocked
	case engine.LimitExceeded:
		return amqp.ConditionResourceLimitExceeded
	case engine.Deleted:
		return amqp.ConditionResourceDeleted
	case engine.OutOfOrder:
		return amqp.ConditionPreconditionFailed
	case engine.Forced:
		return amqp.ConditionDetachForced
	case engine.RolledBack:
		return amqp.ConditionTransactionRollback
	case engine.TooLarge:
		return amqp.ConditionMessageSizeExceeded
	case engine.Malformed:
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
