package api

import (
	"strings"
	"testing"
	"time"
)

var momentNow = time.Date(2026, 3, 10, 12, 0, 0, 0, time.FixedZone("", 2*60*60))

// moments has what each text means in UTC, with "local" if it has no zone.
var moments = map[string]string{
	"start": "0001-01-01 00:00:00", " Earliest ": "0001-01-01 00:00:00", "now": "2026-03-10 10:00:00",
	"2h": "2026-03-10 08:00:00", "-2h": "2026-03-10 08:00:00", "2h ago": "2026-03-10 08:00:00", "2 Hours  Ago": "2026-03-10 08:00:00",
	"90m": "2026-03-10 08:30:00", "1.5h": "2026-03-10 08:30:00", "1h 30 mins": "2026-03-10 08:30:00", "0s": "2026-03-10 10:00:00",
	"1d": "2026-03-09 10:00:00", "2d3h": "2026-03-08 07:00:00", "1w": "2026-03-03 10:00:00", "500ms": "2026-03-10 09:59:59.5",
	"2026-03-01T14:30:05Z": "2026-03-01 14:30:05", "2026-03-01t14:30z": "2026-03-01 14:30:00", "2026-03-01 14:30 UTC": "2026-03-01 14:30:00",
	"2026-03-01T14:30:05.123456789-05:00": "2026-03-01 19:30:05.123", "2026-03-01 14:30 +0530": "2026-03-01 09:00:00", "2026-03-01T14:30+01": "2026-03-01 13:30:00",
	"2026-03-01T14:30:05": "2026-03-01 12:30:05 local", "2026-03-01 14:30": "2026-03-01 12:30:00 local", "2026/3/1 9:05": "2026-03-01 07:05:00 local",
	"2026-03-01": "2026-02-28 22:00:00 local", "2026-03-01Z": "2026-03-01 00:00:00", "20260301": "2026-02-28 22:00:00 local",
	"9:30": "2026-03-10 07:30:00 local", "today": "2026-03-09 22:00:00 local", "yesterday": "2026-03-08 22:00:00 local",
	"2026-03-01#14:30:05:250": "2026-03-01 12:30:05.25 local", "20260301143005": "2026-03-01 12:30:05 local",
	"1772375400": "2026-03-01 14:30:00", "1772375400250": "2026-03-01 14:30:00.25",
}

func TestMomentsAreReadAsPeopleWriteThem(t *testing.T) {
	for text, want := range moments {
		moment, err := ParseMoment(text, momentNow)
		got := moment.Time.UTC().Format("2006-01-02 15:04:05.999")
		if moment.Zoneless {
			got += " local"
		}
		if err != nil || got != want {
			t.Errorf("%q is %s (%v), and should be %s", text, got, err, want)
		}
	}
}

func TestWhatIsNoMomentIsRefusedWithTheCause(t *testing.T) {
	for text, want := range map[string]string{
		"": "neither", "ago": "neither", "+2h": "neither", "in 2h": "neither", "2h30": "neither", "03/01/2026": "neither", "end": "neither", "UTC": "neither",
		"2": "no unit", "0": "no unit", "1M": "the units are", "3 months": "the units are",
		"2026-02-30": "no real", "2026-03-01 25:00": "no real", "20261301": "no real",
		"2026-03-01 14:30 CET": "ends in CET", "2:30 pm": "ends in PM", "1969-07-20": "1970", "99999999999999999999999w": "1970",
	} {
		_, err := ParseMoment(text, momentNow)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: the error is %v, and should mention %q", text, err, want)
		}
	}
}

// FuzzMoment checks that whatever is taken for a time can be written, and read again.
func FuzzMoment(f *testing.F) {
	for text := range moments {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		moment, err := ParseMoment(text, momentNow)
		if err != nil || moment.Time.IsZero() {
			return
		}
		again, err := ParseMoment(moment.Time.UTC().Format(time.RFC3339Nano), momentNow)
		if err != nil || !again.Time.Equal(moment.Time) {
			t.Fatalf("%q is %v, and then %v (%v)", text, moment.Time, again.Time, err)
		}
	})
}
