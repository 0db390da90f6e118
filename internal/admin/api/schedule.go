package api

import "time"

// Schedule is a message that is kept apart, and of which a copy is sent at each of its times.
type Schedule struct {
	ID string `json:"id"`
	// The message's JMSMessageID, which each copy has as scheduledJobId.
	JobID string `json:"job_id,omitempty"`
	// One of queue and topic.
	Kind        string `json:"kind"`
	Destination string `json:"destination"`
	Cron        string `json:"cron,omitempty"`
	// AMQ_SCHEDULED_DELAY and AMQ_SCHEDULED_PERIOD.
	DelayMillis  int64 `json:"delay_ms"`
	PeriodMillis int64 `json:"period_ms"`
	// How many copies follow the first, or -1 for no end. With cron, that is at each of its times.
	Repeat int64 `json:"repeat"`
	// How many of its times have come.
	Fired uint32    `json:"fired"`
	Next  time.Time `json:"next"`
	Size  int64     `json:"size"`
	// Why it sends nothing although its time has come, or cannot be read.
	Hindrance string `json:"hindrance,omitempty"`
}

// Deleted is the result of deleting schedules.
type Deleted struct {
	Count int `json:"count"`
}
