package cli

import (
	"fmt"
	"net/http"

	"github.com/towline-mq/towline/internal/admin/api"
)

func newRewind() *operator {
	var to string
	var dryRun bool
	rewind := newOperator("rewind GROUP", "Give a subscription or a pull group its topic's retained messages again", func(o *operator, arguments []string) error {
		target, err := readWhen("to", to)
		if err != nil {
			return err
		}
		return rewindGroup(o, arguments[0], target, dryRun)
	}).destructive()
	rewind.Long = rewind.Short + `.

GROUP is TOPIC::NAME. A time without a zone is in this machine's. No other group notices,
and what the group has not finished yet comes once.`
	rewind.Example = `  towline queue rewind orders::billing --to 2h
  towline queue rewind orders::billing --to '2026-03-01 14:30'
  towline queue rewind orders::billing --to start --yes`
	rewind.Flags().StringVar(&to, "to", "", "go back to `WHEN`: "+api.MomentForms)
	rewind.Flags().BoolVar(&dryRun, "dry-run", false, "only count the messages")
	_ = rewind.MarkFlagRequired("to")
	return rewind
}

func rewindGroup(o *operator, name string, target when, dryRun bool) error {
	path, given := pathOf("queues", name, "rewind"), api.Rewind{To: target.text}
	if dryRun || !o.yes {
		given.DryRun = true
		plan, err := ask[api.Rewound](o, http.MethodPost, path, given)
		if err != nil {
			return err
		}
		if dryRun || plan.Retained == 0 {
			plan.Plan = "" // only the API takes one back
			return o.say(plan, "This rewinds %s Nothing was done.", rewindText(name, target, &plan))
		}
		if err := o.confirm("This rewinds %s", rewindText(name, target, &plan)); err != nil {
			return err
		}
		given.DryRun, given.Plan = false, &plan.Plan
	}
	done, err := ask[api.Rewound](o, http.MethodPost, path, given)
	if err != nil {
		return err
	}
	return o.say(done, "Rewound %s", rewindText(name, target, &done))
}

func rewindText(name string, target when, rewound *api.Rewound) string {
	text := fmt.Sprintf("the %s %q to %s. ", rewound.Kind, name, target.describe(rewound.To))
	if !rewound.To.IsZero() && rewound.To.Before(rewound.Oldest) {
		text += "The topic retains nothing from before " + momentText(rewound.Oldest) + ", so it starts there. "
	}
	switch {
	case rewound.Retained == 0:
		return text + "The topic retains no message" + textIf(!rewound.To.IsZero(), " from then on") + ", so none comes again."
	case rewound.Replayed == nil:
		return text + fmt.Sprintf("Of %s (%s), it gets again those that its filter matches and that do not still wait in it.",
			counted(rewound.Retained, "retained message"), sizeText(rewound.Bytes))
	default:
		return text + "It gets " + counted(*rewound.Replayed, "message") + " again" +
			textIf(rewound.Kind == pullGroupKind, ", less any that its filter rejects") +
			textIf(*rewound.Waiting > 0, fmt.Sprintf(", besides %d that it had yet to finish", *rewound.Waiting)) + "." +
			textIf(rewound.Kind == pullGroupKind, " A running consumer may take 10 s to start again.")
	}
}
