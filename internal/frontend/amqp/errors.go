package amqpfront

import (
	"github.com/towline-mq/towline/internal/amqp"
	"github.com/towline-mq/towline/internal/broker"
)

// WireError gives a refusal, which may be nil, as the peer sees it.
func WireError(cause *broker.Error) *amqp.Error {
	if cause == nil {
		return nil
	}
	converted := &amqp.Error{Condition: conditionOf(cause.Code), Description: cause.Text}
	if cause.Code == broker.ClientIDTaken {
		converted.Info = amqp.Fields{"invalid-field": amqp.Symbol("container-id")}
	}
	return converted
}

// connectionError is WireError for the end of a whole connection.
func connectionError(cause *broker.Error) *amqp.Error {
	converted := WireError(cause)
	switch {
	case cause == nil:
	case cause.Code == broker.Forced:
		converted.Condition = amqp.ConditionConnectionForced
	case cause.Code == broker.Stolen:
		converted.Condition = amqp.ConditionResourceLocked
		converted.Info = amqp.Fields{"sole-connection-enforcement": true}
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
	case broker.UnknownTransaction:
		return amqp.ConditionTransactionUnknownID
	case broker.NotImplemented:
		return amqp.ConditionNotImplemented
	case broker.Stolen:
		return amqp.ConditionStolen
	default:
		return amqp.ConditionInternalError
	}
}
