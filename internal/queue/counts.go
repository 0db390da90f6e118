package queue

// SelectorFailures counts the messages that a consumer's selector could not be evaluated on.
func (q *Queue) SelectorFailures() uint64 { return q.failures }
