package message

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/robfig/cron/v3"
)

const (
	cronFields    = 5
	maxCronLength = 512
	// cronStar is the bit by which the library knows a field that restricts nothing.
	cronStar = 1 << 63
)

// parseCron reads ActiveMQ's dialect, in the local time zone. That differs from the usual one in its steps,
// which apply to a whole field and keep the values that they divide: "*/2" is the even days of a month.
func parseCron(text string) (*cron.SpecSchedule, error) {
	if len(text) > maxCronLength {
		return nil, fmt.Errorf("it has %d bytes, and the limit is %d", len(text), maxCronLength)
	}
	fields := strings.Fields(text)
	if len(fields) != cronFields {
		return nil, fmt.Errorf("it has %d fields", len(fields))
	}
	var steps [cronFields]uint64
	for index, field := range fields {
		values, step, stepped := strings.Cut(field, "/")
		fields[index] = values
		if values == "" {
			return nil, fmt.Errorf("%q has no values before its step", field)
		}
		if !stepped {
			continue
		}
		steps[index], _ = strconv.ParseUint(step, 10, 8)
		if steps[index] == 0 {
			return nil, fmt.Errorf("%q does not end in a step of 1 or more", field)
		}
	}
	parsed, err := cron.NewParser(cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow).Parse(strings.Join(fields, " "))
	if err != nil {
		return nil, err
	}
	ticks, _ := parsed.(*cron.SpecSchedule)
	for index, values := range [...]*uint64{&ticks.Minute, &ticks.Hour, &ticks.Dom, &ticks.Month, &ticks.Dow} {
		*values = multiplesIn(*values, steps[index])
		if *values == 0 {
			return nil, errors.New("a field is left with no value: a step keeps only the values that it divides")
		}
	}
	return ticks, nil
}

// multiplesIn takes a set of values, as bits.
func multiplesIn(values, step uint64) (kept uint64) {
	if step <= 1 {
		return values
	}
	for value := uint64(0); value < 64; value += step {
		kept |= values & (1 << value)
	}
	return kept &^ cronStar
}

// nextTick returns the first time after another, or 0 if the next five years have none.
func nextTick(ticks *cron.SpecSchedule, after int64) int64 {
	next := ticks.Next(time.UnixMilli(after))
	if next.IsZero() {
		return 0
	}
	return next.UnixMilli()
}
