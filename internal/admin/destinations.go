package admin

import (
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/towline-mq/towline/internal/core"
	"github.com/towline-mq/towline/internal/engine"
	"github.com/towline-mq/towline/internal/queue"
)

const maxPage = 1000

// sends is what both queues and topics count.
type sends struct {
	Name         string `json:"name"`
	Kind         string `json:"kind"`
	Durable      bool   `json:"durable"`
	Duplicates   uint64 `json:"duplicates"`
	Refused      uint64 `json:"refused"`
	BlockedSends int    `json:"blocked_sends"`
}

type topicStatus struct {
	sends
	Published uint64 `json:"published"`
	Unrouted  uint64 `json:"unrouted"`
}

type queueStatus struct {
	sends
	Topic          string            `json:"topic,omitempty"`
	Filter         string            `json:"filter,omitempty"`
	Depth          int64             `json:"depth"`
	Ready          int64             `json:"ready"`
	Blocked        int64             `json:"blocked"`
	Delayed        int64             `json:"delayed"`
	Held           int64             `json:"held"`
	InFlight       int64             `json:"in_flight"`
	Bytes          int64             `json:"bytes"`
	OldestSeconds  int64             `json:"oldest_seconds"`
	Consumers      int               `json:"consumers"`
	Groups         int               `json:"groups"`
	OrderingGroups int               `json:"ordering_groups"`
	Enqueued       uint64            `json:"enqueued"`
	Removed        map[string]uint64 `json:"removed"`
	FilterFailures uint64            `json:"filter_failures"`
}

func describe(status engine.Status) any {
	counters, state := status.Counters, status.Queue
	common := sends{status.Name, status.Kind.String(), status.Durable, counters.Duplicates, counters.Refused, status.BlockedSends}
	if status.Kind == engine.Topic {
		return topicStatus{common, counters.Published, counters.Unrouted}
	}
	described := queueStatus{
		sends: common, Topic: status.Topic, Filter: status.Filter,
		Depth: state.Ready + state.Blocked + state.Delayed + state.Held + state.InFlight,
		Ready: state.Ready, Blocked: state.Blocked, Delayed: state.Delayed, Held: state.Held, InFlight: state.InFlight,
		Bytes: state.Bytes, Consumers: state.Consumers, Groups: state.Groups, OrderingGroups: state.OrderingGroups,
		Enqueued: counters.Enqueued, Removed: map[string]uint64{}, FilterFailures: counters.FilterFailures,
	}
	if state.Oldest != 0 {
		described.OldestSeconds = max(time.Now().Unix()-state.Oldest/1000, 0)
	}
	for reason, count := range counters.Removed {
		described.Removed[queue.Reason(reason).String()] = count
	}
	return described
}

func show(kind engine.Kind) endpoint {
	return func(running *core.Core, r *http.Request) (any, error) {
		var status engine.Status
		var err *engine.Error
		running.Do(func(e *engine.Engine) { status, err = e.Status(kind, r.PathValue("name")) })
		if err != nil {
			return nil, err
		}
		return describe(status), nil
	}
}

type page struct {
	Items []any `json:"items"`
	// Next is the value of "after" that gives the next page.
	Next string `json:"next,omitempty"`
}

func list(kind engine.Kind) endpoint {
	return func(running *core.Core, r *http.Request) (any, error) {
		limit, after := maxPage, r.FormValue("after")
		if text := r.FormValue("limit"); text != "" {
			var err error
			if limit, err = strconv.Atoi(text); err != nil || limit < 1 || limit > maxPage {
				return nil, &engine.Error{Code: engine.Invalid, Text: "limit must be a number from 1 to " + strconv.Itoa(maxPage)}
			}
		}
		var names []string
		running.Do(func(e *engine.Engine) { names = e.Names(kind) })
		names = slices.DeleteFunc(names, func(name string) bool { return name <= after })
		slices.Sort(names)
		result := page{Items: []any{}}
		if len(names) > limit {
			names, result.Next = names[:limit], names[limit-1]
		}
		statuses := make([]engine.Status, 0, len(names))
		running.Do(func(e *engine.Engine) {
			for _, name := range names {
				if status, err := e.Status(kind, name); err == nil {
					statuses = append(statuses, status)
				}
			}
		})
		for _, status := range statuses {
			result.Items = append(result.Items, describe(status))
		}
		return result, nil
	}
}

// stored runs a command, and answers once its effect is stored.
func stored(command func(*engine.Engine, *http.Request) *engine.Error) endpoint {
	return func(running *core.Core, r *http.Request) (any, error) {
		_, err := running.Call(r.Context(), func(e *engine.Engine, client *engine.Client) *engine.Error {
			err := command(e, r)
			if err == nil {
				e.Barrier(client, nil, 0)
			}
			return err
		})
		return struct{}{}, err
	}
}

func remove(kind engine.Kind) endpoint {
	return stored(func(e *engine.Engine, r *http.Request) *engine.Error { return e.Delete(kind, r.PathValue("name")) })
}

func resume(skip bool) endpoint {
	return stored(func(e *engine.Engine, r *http.Request) *engine.Error {
		return e.Resume(r.PathValue("name"), r.PathValue("group"), skip)
	})
}

func purge(running *core.Core, r *http.Request) (any, error) {
	answer, err := running.Call(r.Context(), func(e *engine.Engine, client *engine.Client) *engine.Error {
		return e.Purge(r.PathValue("name"), client)
	})
	return map[string]int{"purged": answer.Count}, err
}
