package broker

import (
	"cmp"
	"strings"
)

// reservedNames have a service of ActiveMQ's or Artemis's behind them, which this broker lacks. As ordinary
// destinations they would leave an application waiting. A name that ends with a dot stands for all below it.
var reservedNames = [...]struct{ name, remedy string }{
	{"ActiveMQ.Advisory.", "there are no advisory topics: ask the HTTP API, such as /api/v1/queues/NAME/consumers, or read /metrics"},
	{"ActiveMQ.Statistics.", "there is no statistics plugin: ask the HTTP API, such as /api/v1/queues/NAME, or read /metrics"},
	{"ActiveMQ.Scheduler.Management", "schedules are not managed by messages: use towline schedule, or the HTTP API"},
	{"ActiveMQ.Agent", "there is no command agent: use the HTTP API or the towline command"},
	{"activemq.management", "there is no management address: use the HTTP API or the towline command"},
	{"activemq.notifications", "there are no management notifications: ask the HTTP API, or read /metrics"},
	{"jms.queue.activemq.management", "there is no management address: use the HTTP API or the towline command"},
	{"VirtualTopic.Mirror.", "queues are not mirrored: have the senders use a composite, such as orders,topic://audit"},
	{"temp-queue://", temporaryRemedy},
	{"temp-topic://", temporaryRemedy},
	{"/temp-queue/", temporaryRemedy},
	{"/temp-topic/", temporaryRemedy},
}

const temporaryRemedy = "the broker names temporary destinations here: ask for a dynamic one, and use a message's reply address as it came"

// reservedInitials has the first letter of each reserved name and of a virtual topic's queue, so that most names take one step.
const reservedInitials = "AajVt/C"

func checkReserved(name string) *Error {
	if name == "" || strings.IndexByte(reservedInitials, name[0]) < 0 {
		return nil
	}
	source := cmp.Or(VirtualTopicOf(name), name)
	for _, each := range &reservedNames {
		rest, found := strings.CutPrefix(source, each.name)
		isOpen := strings.HasSuffix(each.name, ".") || strings.HasSuffix(each.name, "/")
		if found && (isOpen || rest == "" || strings.HasPrefix(rest, GroupSeparator)) {
			return Refuse(Invalid, "%.200q is not served, since %s", name, each.remedy)
		}
	}
	return nil
}

// LetterKey returns the policy key that would fill a queue which ActiveMQ or Artemis fills by itself, or "".
func LetterKey(queue string) string {
	switch {
	case queue == "ActiveMQ.DLQ", strings.HasPrefix(queue, "ActiveMQ.DLQ."):
		return "dead_letter_queue"
	case queue == "ExpiryQueue":
		return "expiry_queue"
	default:
		return ""
	}
}

// CheckInnerWildcard refuses a consumer's name with words after a >. ActiveMQ ignores those words, and here the > would be plain text.
func CheckInnerWildcard(name string) *Error {
	before, _, found := strings.Cut("."+name, ".>.")
	if !found {
		return nil
	}
	return Refuse(Invalid, "%.200q has words after its >, which is a wildcard only at the end: write %.200q, or use # in its place", name, (before + ".>")[1:])
}
