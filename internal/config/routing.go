package config

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
)

// Routing says where a broker forwards messages.
type Routing struct {
	Targets []Target
	// Topics are the patterns of the topics that are forwarded.
	Topics []string
	// ErrorQueue takes the messages with nowhere to go; "" discards them.
	ErrorQueue string
	// MaxBacklog is for each target without its own; 0 is the default. See BacklogOf.
	MaxBacklog int64
}

const (
	defaultMaxBacklog = 10 << 30
	maxTargets        = 1024
)

func defaultRouting() Routing { return Routing{Topics: []string{"#"}, ErrorQueue: "routing.errors"} }

// BacklogOf returns the cap on a target's backlog, in bytes. By default all
// the backlogs together fit in half of the disk limit.
func (c *Config) BacklogOf(target Target) int64 {
	fitting := int64(defaultMaxBacklog)
	if c.Limits.Disk > 0 {
		fitting = max(min(fitting, c.Limits.Disk/2/int64(max(len(c.Routing.Targets), 1))), 1)
	}
	return cmp.Or(target.MaxBacklog, c.Routing.MaxBacklog, fitting)
}

func routing(settings *Routing) key {
	return table("routing",
		key{name: "targets", read: settings.readTargets},
		setting("topics", &settings.Topics, oneOrMore(pattern)),
		setting("error_queue", &settings.ErrorQueue, optionalName),
		setting("max_backlog", &settings.MaxBacklog, size(1, math.MaxInt64)),
	)
}

func (r *Routing) readTargets(list *node) error {
	entries := []*node{list}
	if _, isList := list.value.([]any); isList {
		entries = list.children
	}
	for _, entry := range entries {
		target, err := readTarget(entry)
		if err == nil {
			err = r.add(target)
		}
		if _, located := errors.AsType[*lineError](err); located {
			return err
		} else if err != nil {
			return errorAt(entry.line, "routing.targets: %v", err)
		}
	}
	return nil
}

func (r *Routing) add(target Target) error {
	if slices.ContainsFunc(r.Targets, func(other Target) bool { return other.Name == target.Name }) {
		return fmt.Errorf("the target %s is listed twice", target.Name)
	}
	if len(r.Targets) == maxTargets {
		return fmt.Errorf("a broker has at most %d targets", maxTargets)
	}
	r.Targets = append(r.Targets, target)
	return nil
}
