package api

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// MomentForms says what ParseMoment reads.
const MomentForms = "start, a duration such as 2h, 90m or 1d, or a time such as 2026-03-01, '2026-03-01 14:30' or 2026-03-01T14:30:00Z"

// Moment is a point in time as a person has written it.
type Moment struct {
	// Time is zero for the start.
	Time time.Time
	// Zoneless says that the text is a date or a time of day without a zone, so that the zone of now was taken.
	Zoneless bool
}

// ParseMoment reads MomentForms. A duration counts back from now, with or without a minus or "ago".
func ParseMoment(text string, now time.Time) (Moment, error) {
	words := strings.Join(strings.Fields(text), " ")
	year, month, day := now.Date()
	switch strings.ToLower(words) {
	case "start", "earliest", "beginning":
		return Moment{}, nil
	case "now":
		return Moment{Time: now}, nil
	case "today":
		return Moment{time.Date(year, month, day, 0, 0, 0, 0, now.Location()), true}, nil
	case "yesterday":
		return Moment{time.Date(year, month, day-1, 0, 0, 0, 0, now.Location()), true}, nil
	}
	moment, err := parseTime(strings.ToUpper(words), now)
	if errors.Is(err, errOtherForm) {
		moment.Time, err = parseAgo(words, now)
	}
	switch {
	case errors.Is(err, errOtherForm):
		return Moment{}, fmt.Errorf("%.60q is neither a time nor a duration; give %s", text, MomentForms)
	case err != nil:
		return Moment{}, fmt.Errorf("%.60q %w", text, err)
	case moment.Time.UnixMilli() <= 0 || moment.Time.UTC().Year() > 9999:
		return Moment{}, fmt.Errorf("%.60q is not between the years 1970 and 9999; start stands for the oldest message", text)
	default:
		return moment, nil
	}
}

var errOtherForm = errors.New("another form")

// timeForm has a date, a time of day, or both, and then a zone. RocketMQ's tools put # between the two, and a colon before the milliseconds.
var timeForm = regexp.MustCompile(`^(?:(\d{4})[-/](\d\d?)[-/](\d\d?))?(?:(?:^|[T #])(\d\d?):(\d\d)(?::(\d\d)(?:[.,:](\d{1,9}))?)?)? ?(Z|UTC|GMT|[-+]\d\d(?::?\d\d)?|[A-Z]{2,5})?$`)

// parseTime takes upper case.
func parseTime(text string, now time.Time) (Moment, error) {
	if number, err := strconv.ParseUint(text, 10, 63); err == nil {
		return parseDigits(text, int64(number), now.Location())
	}
	parts := timeForm.FindStringSubmatch(text)
	if parts == nil || parts[1]+parts[4] == "" {
		return Moment{}, errOtherForm
	}
	date := now.Format("2006-1-2")
	if parts[1] != "" {
		date = strings.Join(parts[1:4], "-")
	}
	clock := fmt.Sprintf("%02s:%02s:%02s.%s0", parts[4], parts[5], parts[6], parts[7])
	zone := parts[8]
	layout := map[int]string{len("+02"): "Z07", len("+0200"): "Z0700", len("+02:00"): "Z07:00"}[len(zone)]
	switch {
	case zone == "Z" || zone == "UTC" || zone == "GMT":
		zone, layout = "Z", "Z07"
	case zone != "" && zone[0] >= 'A':
		return Moment{}, fmt.Errorf("ends in %s, which is not understood; use 24 hours, and as the zone Z or an offset such as +02:00", zone)
	}
	parsed, err := time.ParseInLocation("2006-1-2 15:04:05"+layout, date+" "+clock+zone, now.Location())
	if err != nil {
		return Moment{}, errNoSuchTime
	}
	return Moment{parsed, zone == ""}, nil
}

var errNoSuchTime = errors.New("is no real date or time; the order is year, month, day")

// parseDigits tells the forms by their lengths. Those with 13 and 14 digits are RocketMQ's.
func parseDigits(text string, number int64, zone *time.Location) (Moment, error) {
	const compact = "20060102150405"
	switch len(text) {
	case len("1772375400"):
		return Moment{Time: time.Unix(number, 0)}, nil
	case len("1772375400000"):
		return Moment{Time: time.UnixMilli(number)}, nil
	case len("20260301"), len(compact):
		parsed, err := time.ParseInLocation(compact[:len(text)], text, zone)
		if err != nil {
			return Moment{}, errNoSuchTime
		}
		return Moment{parsed, true}, nil
	default:
		return Moment{}, errors.New("has no unit; give a duration such as 2h, 90m or 1d, or start. An offset or a message's id is no time")
	}
}

var (
	spanPart  = regexp.MustCompile(`^ ?(\d+(?:\.\d+)?) ?([A-Za-z]+)`)
	spanUnits = map[string]time.Duration{
		"ms": time.Millisecond, "s": time.Second, "sec": time.Second, "second": time.Second, "m": time.Minute, "min": time.Minute, "minute": time.Minute,
		"h": time.Hour, "hr": time.Hour, "hour": time.Hour, "d": 24 * time.Hour, "day": 24 * time.Hour, "w": 7 * 24 * time.Hour, "week": 7 * 24 * time.Hour,
	}
)

func parseAgo(text string, now time.Time) (time.Time, error) {
	// longest is past 1970, and fits a time.Duration.
	const longest = float64(250 * 365 * 24 * time.Hour)
	rest := strings.TrimPrefix(text, "-")
	var total float64
	for more := true; more; more = rest != "" && !strings.EqualFold(rest, " ago") {
		part := spanPart.FindStringSubmatch(rest)
		if part == nil {
			return time.Time{}, errOtherForm
		}
		name := strings.ToLower(part[2])
		unit, known := spanUnits[name]
		if !known {
			unit, known = spanUnits[strings.TrimSuffix(name, "s")]
		}
		// To some, M is a month.
		if !known || part[2] == "M" {
			return time.Time{}, fmt.Errorf("has the unit %.20q; the units are ms, s, m, h, d and w", part[2])
		}
		count, _ := strconv.ParseFloat(part[1], 64) // one that is too large is infinite
		total, rest = min(total+count*float64(unit), longest), rest[len(part[0]):]
	}
	return now.Add(-time.Duration(total)), nil
}
