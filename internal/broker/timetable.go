package broker

import "strings"

// TimetableTopic starts the names of timetables, which have the form of a subscription's. So no topic may have it.
const TimetableTopic = "$schedule"

const timetablePrefix = TimetableTopic + GroupSeparator

// TimetableName returns the name of the backlog that has the schedules for a queue or a topic.
func TimetableName(kind Kind, name string) string { return timetablePrefix + kind.Prefixed(name) }

// ScheduledAt undoes TimetableName.
func ScheduledAt(timetable string) (kind Kind, name string, found bool) {
	address, isTimetable := strings.CutPrefix(timetable, timetablePrefix)
	if !isTimetable {
		return AnyKind, "", false
	}
	for _, kind := range [...]Kind{Queue, Topic} {
		if name, found := strings.CutPrefix(address, kind.Prefixed("")); found {
			return kind, name, true
		}
	}
	return AnyKind, "", false
}
