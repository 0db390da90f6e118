package rocketmq

import (
	"fmt"
	"math"
)

// The bits of a message's SysFlag.
const (
	CompressedFlag = 1
	// TransactionMask has HalfFlag, CommittedFlag or RolledBackFlag.
	TransactionMask = 12
	HalfFlag        = 4
	CommittedFlag   = 8
	RolledBackFlag  = 12

	bornHostV6Flag  = 16
	storeHostV6Flag = 32
)

// Undecided is what a producer says of a half message in the place of CommittedFlag or RolledBackFlag.
const Undecided = 0

// Codec is how a body is compressed.
type Codec uint8

// The codecs.
const (
	Plain Codec = iota
	LZ4
	Zstd
	Zlib
)

// CodecOf returns the codec that a SysFlag names. Clients from before there was a choice name none, and mean zlib.
func CodecOf(sysFlag int32) (Codec, error) {
	switch codec := Codec(sysFlag >> 8 & 7); {
	case sysFlag&CompressedFlag == 0:
		return Plain, nil
	case codec == Plain:
		return Zlib, nil
	case codec > Zlib:
		return Plain, fmt.Errorf("the body is compressed with the unknown codec %d: use zlib, LZ4 or zstd", codec)
	default:
		return codec, nil
	}
}

// numbers reads the fields that are numbers, and keeps the first fault.
type numbers struct{ err error }

func (n *numbers) int64(field *Field) int64 {
	number, valid := ParseNumber(field.Value)
	if !valid && n.err == nil {
		n.err = fmt.Errorf("the field %s must be a whole number, and is %.40q", field.Name, field.Value)
	}
	return number
}

func (n *numbers) int32(field *Field) int32 {
	return int32(min(max(n.int64(field), math.MinInt32), math.MaxInt32))
}

// Number returns a field that the frame must have.
func (f *Frame) Number(name string) (int64, error) {
	number, valid := ParseNumber(f.Field(name))
	if !valid {
		return 0, fmt.Errorf("the field %s must be a whole number, and is %.40q", name, f.Field(name))
	}
	return number, nil
}

// NumberOr returns a field, or else absent.
func (f *Frame) NumberOr(name string, absent int64) (int64, error) {
	if f.Field(name) == nil {
		return absent, nil
	}
	return f.Number(name)
}

// DefaultMaxReconsumeTimes is how often a message is retried if its consumer does not say.
const DefaultMaxReconsumeTimes = 16

// SendRequest is the fields of a send. Its slices are the frame's.
type SendRequest struct {
	Group, Topic []byte
	// Queue is negative for any.
	Queue int32
	// Flag is the application's own.
	SysFlag, Flag int32
	BornTime      int64
	Properties    []byte

	ReconsumeTimes, MaxReconsumeTimes int32
	// Batch says that the body is a run of entries.
	Batch bool
}

// Read replaces r by a frame's fields, whose names may be letters or words.
func (r *SendRequest) Read(frame *Frame) error {
	*r = SendRequest{Queue: -1, MaxReconsumeTimes: DefaultMaxReconsumeTimes, Batch: frame.Code == SendBatch}
	var read numbers
	for index := range frame.Fields {
		field := &frame.Fields[index]
		switch string(field.Name) {
		case "a", "producerGroup":
			r.Group = field.Value
		case "b", "topic":
			r.Topic = field.Value
		case "e", "queueId":
			r.Queue = read.int32(field)
		case "f", "sysFlag":
			r.SysFlag = read.int32(field)
		case "g", "bornTimestamp":
			r.BornTime = read.int64(field)
		case "h", "flag":
			r.Flag = read.int32(field)
		case "i", "properties":
			r.Properties = field.Value
		case "j", "reconsumeTimes":
			r.ReconsumeTimes = read.int32(field)
		case "l", "maxReconsumeTimes":
			r.MaxReconsumeTimes = read.int32(field)
		case "m", "batch":
			r.Batch = r.Batch || string(field.Value) == "true"
		}
	}
	return read.err
}

// The bits of a pull's SysFlag.
const (
	// CommitsFlag says that CommitOffset counts, WaitsFlag that WaitMillis does, and FiltersFlag that Expression does.
	CommitsFlag = 1
	WaitsFlag   = 2
	FiltersFlag = 4
)

// PullRequest is the fields of a pull. Its slices are the frame's.
type PullRequest struct {
	Group, Topic []byte
	Queue        int32
	Offset       int64
	// MaxBytes is 0 if the client sets no limit.
	MaxCount, MaxBytes int32

	SysFlag                    int32
	CommitOffset, WaitMillis   int64
	Expression, ExpressionType []byte
}

// Read replaces r by a frame's fields.
func (r *PullRequest) Read(frame *Frame) error {
	*r = PullRequest{}
	var read numbers
	for index := range frame.Fields {
		field := &frame.Fields[index]
		switch string(field.Name) {
		case "consumerGroup":
			r.Group = field.Value
		case "topic":
			r.Topic = field.Value
		case "queueId":
			r.Queue = read.int32(field)
		case "queueOffset":
			r.Offset = read.int64(field)
		case "maxMsgNums":
			r.MaxCount = read.int32(field)
		case "maxMsgBytes":
			r.MaxBytes = read.int32(field)
		case "sysFlag":
			r.SysFlag = read.int32(field)
		case "commitOffset":
			r.CommitOffset = read.int64(field)
		case "suspendTimeoutMillis":
			r.WaitMillis = read.int64(field)
		case "subscription":
			r.Expression = field.Value
		case "expressionType":
			r.ExpressionType = field.Value
		}
	}
	return read.err
}
