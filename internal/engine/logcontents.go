package engine

// A log's and a pull group's part in Contents.

// addLogBounds is addBounds for a topic's log, which may be nil.
func (c *Contents) addLogBounds(log *topicLog) {
	if log == nil {
		return
	}
	c.LastMessage = max(c.LastMessage, log.lastTaken())
	log.host.meter.spend(len(log.index) + log.groups.Len()/cursorsPerUnit)
	for id := range log.groups.All() {
		c.LastSubscription = max(c.LastSubscription, id)
	}
}

// addLogCounts is addCounts for a topic's log, which may be nil.
func (c *Contents) addLogCounts(log *topicLog) {
	if log == nil {
		return
	}
	if log.expectsMessages() {
		c.LastMessage = min(c.LastMessage, log.lastTaken())
	}
	c.Retained, c.Delayed, c.PullGroups = log.retained().messages, log.queue.Status().Delayed, log.groups.Len()
	c.Staged += log.staging.messages
}

// lastTaken returns the highest position of its retained and its delayed messages.
func (l *topicLog) lastTaken() uint64 { return max(l.lastRetained(), l.queue.Last()) }

// hasGained reports whether a log, which may be nil, has messages above a position, or has any on their way.
func (l *topicLog) hasGained(position uint64) bool {
	return l != nil && (l.lastRetained() > position || l.hasMessagesAfter(position))
}

// contentsOfGroup counts its lag. Those messages stay in the log, which no longer has to keep them.
func (e *Engine) contentsOfGroup(group *pullGroup) Contents {
	state := e.statusOf(&group.destination).Queue
	return Contents{
		Subject: e.subjectOf(&group.destination), Messages: state.Depth(), InFlight: state.InFlight, Consumers: state.Consumers, LastMessage: state.Last,
	}
}

// gainOfGroup is gainSince for a pull group, which also gains messages by a rewind.
func (e *Engine) gainOfGroup(group *pullGroup, shown *Contents) string {
	switch now := e.contentsOfGroup(group); {
	case now.LastMessage > shown.LastMessage || now.Messages > shown.Messages || (group.log != nil && group.log.expectsMessages()):
		return "messages"
	case now.Consumers > shown.Consumers:
		return "a consumer"
	default:
		return ""
	}
}
