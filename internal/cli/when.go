package cli

import (
	"time"

	"github.com/towline-mq/towline/internal/admin/api"
)

// when is the value of a flag that takes a time or a duration.
type when struct {
	// text is for the API. A duration stays one, so that it counts back from the broker's clock.
	text string
	// local is set if it had no zone, and this machine's was taken.
	local time.Time
}

func readWhen(flag, text string) (when, error) {
	moment, err := api.ParseMoment(text, time.Now())
	switch {
	case err != nil:
		return when{}, usageError("--%s: %w", flag, err)
	case moment.Zoneless:
		return when{moment.Time.Format(time.RFC3339Nano), moment.Time}, nil
	default:
		return when{text: text}, nil
	}
}

// describe takes the time that the broker has understood, which is zero for the start.
func (w when) describe(understood time.Time) string {
	switch {
	case understood.IsZero():
		return "the start"
	case w.local.IsZero():
		return momentText(understood)
	default:
		return momentText(understood) + ", which is " + w.local.Format("2006-01-02 15:04:05") + " in this machine's zone (UTC" + w.local.Format("-07:00") + ")"
	}
}
