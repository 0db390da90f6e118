package rocketmqfront

import (
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/frontend/serial"
	"github.com/towline-mq/towline/internal/rocketmq"
)

// headerRoom is about the most that an answer's header takes, without a remark.
const headerRoom = 320

// output encodes the frames for the client. Nothing is sent in answer to a one-way request.
type output struct{ serial.Output }

func (o *output) answer(request rocketmq.Header, code rocketmq.Code, remark string, body []byte, fields ...field) {
	if !request.IsOneWay() {
		o.add(request.Answer(code), remark, body, fields...)
	}
}

// field is a number, unless it has a text.
type field struct {
	name   string
	number int64
	text   []byte
}

func (o *output) add(header rocketmq.Header, remark string, body []byte, fields ...field) {
	tail := o.Tail(headerRoom + len(remark) + len(body))
	*tail = append(appendHeader(*tail, header, remark, len(body), fields), body...)
}

func appendHeader(wire []byte, header rocketmq.Header, remark string, bodySize int, fields []field) []byte {
	frame := rocketmq.Begin(wire, header, remark)
	for _, each := range fields {
		if each.text != nil {
			frame.Bytes(each.name, each.text)
		} else {
			frame.Number(each.name, each.number)
		}
	}
	return frame.End(bodySize)
}

func (o *output) succeed(request rocketmq.Header, fields ...field) {
	o.answer(request, rocketmq.Success, "", nil, fields...)
}

// succeedWith answers with one of the JSON bodies.
func (o *output) succeedWith(request rocketmq.Header, body any) {
	o.answer(request, rocketmq.Success, "", rocketmq.EncodeBody(body))
}

// conclude succeeds unless there is a refusal.
func (o *output) conclude(request rocketmq.Header, refusal *broker.Error, fields ...field) {
	if refusal != nil {
		o.refuse(request, refusal)
	} else {
		o.succeed(request, fields...)
	}
}

func (o *output) refuse(request rocketmq.Header, refusal *broker.Error) {
	if code := codeOf(refusal, request.Code); code != rocketmq.Unavailable || takesPassingRefusal(request) {
		o.answer(request, code, refusal.Text, nil)
	}
}

// codeOf decides whether a client tries a send again: it does after SystemError, Unavailable, NoPermission and NoTopic.
func codeOf(refusal *broker.Error, request rocketmq.Code) rocketmq.Code {
	switch refusal.Code {
	case broker.Unauthorized:
		return rocketmq.NoPermission
	case broker.NotFound, broker.Deleted:
		return rocketmq.NoTopic
	case broker.LimitExceeded, broker.Forced:
		return rocketmq.Unavailable
	case broker.NotImplemented:
		return rocketmq.UnknownRequest
	case broker.Invalid, broker.Malformed, broker.TooLarge:
		if request == rocketmq.Send || request == rocketmq.SendShort || request == rocketmq.SendBatch {
			return rocketmq.IllegalMessage
		}
		return rocketmq.BadParameter
	default:
		return rocketmq.SystemError
	}
}

// invalid turns the wire package's complaint, or nil, into a refusal.
func invalid(err error) *broker.Error {
	if err == nil {
		return nil
	}
	return broker.Refuse(broker.Invalid, "%v", err)
}
