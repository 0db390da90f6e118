package rocketmq

// Code says what a request asks for, or how it was answered.
type Code int32

// The requests of clients.
const (
	Send            Code = 10 // with words for field names
	Pull            Code = 11
	QueryOffset     Code = 14
	CommitOffset    Code = 15
	CreateTopic     Code = 17
	SearchOffset    Code = 29
	MaxOffset       Code = 30
	MinOffset       Code = 31
	Heartbeat       Code = 34
	Unregister      Code = 35
	SendBack        Code = 36
	EndHalf         Code = 37
	ListMembers     Code = 38
	LockQueues      Code = 41
	UnlockQueues    Code = 42
	CheckFilter     Code = 46
	GetRoute        Code = 105
	GetCluster      Code = 106
	ListTopics      Code = 206
	SendShort       Code = 310 // with letters for field names
	SendBatch       Code = 320
	Reply           Code = 324 // with words for field names
	ReplyShort      Code = 325
	LitePull        Code = 361
	QueryAssignment Code = 400
	Pop             Code = 200050
	PopAcknowledge  Code = 200051
	PopPostpone     Code = 200053
)

// MembersChanged is the broker's one-way request that a group's members share its queues out again.
const MembersChanged Code = 40

// The answers.
const (
	Success        Code = 0
	SystemError    Code = 1
	UnknownRequest Code = 3
	IllegalMessage Code = 13
	Unavailable    Code = 14
	NoPermission   Code = 16
	NoTopic        Code = 17
	// NothingNew, NothingMatched and OffsetMoved answer a pull without a message.
	NothingNew     Code = 19
	NothingMatched Code = 20
	OffsetMoved    Code = 21
	NoOffset       Code = 22
	BadFilter      Code = 23
	NoSubscription Code = 24
	BadParameter   Code = 29
)

// The broker's other requests.
const (
	// CheckHalf asks a producer to decide a half message.
	CheckHalf Code = 39
	// PushReply brings a requester its reply.
	PushReply Code = 326
)
