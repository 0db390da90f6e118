package admin

import (
	"cmp"
	"strings"

	"github.com/towline-mq/towline/internal/admin/api"
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/engine"
)

func describeConsumer(status *engine.ConsumerStatus) *api.Consumer {
	if status == nil {
		return nil
	}
	return &api.Consumer{
		ID: idText(status.ID), Queue: status.Queue, ClientID: status.ClientID, Selector: status.Selector, Browser: status.Browser,
		Credit: status.Credit, Unsettled: status.Unsettled, Delivered: status.Delivered, Groups: status.Groups,
		Progressed: timeOf(status.ProgressAt),
	}
}

// listConsumers serves one queue's route, and the one without a name.
func listConsumers(c *call) (api.Page[api.Consumer], error) {
	asked, err := c.paging(maxPage)
	names := []string{c.name}
	if c.name == "" {
		names = c.visibleNames(broker.Queue, paging{})
	} else if err == nil {
		_, err = c.statusOf(broker.Queue, c.name)
	}
	if err != nil {
		return api.Page[api.Consumer]{}, err
	}
	var found []engine.ConsumerStatus
	visit(c.Core, broker.Queue, names, func(e *engine.Engine, status *engine.Status) {
		consumers, _ := e.Consumers(status.Name)
		found = append(found, consumers...)
	})
	var all []keyed[api.Consumer]
	for _, each := range found {
		if asked.finds(each.ClientID) || (c.name == "" && asked.finds(each.Queue)) {
			all = append(all, keyed[api.Consumer]{each.Queue + " " + numberKey(each.ID), *describeConsumer(&each)})
		}
	}
	return pageOf(asked, all), nil
}

func listGroups(c *call) (api.Page[api.Group], error) {
	page := api.Page[api.Group]{Items: []api.Group{}}
	asked, pagingErr := c.paging(maxPage)
	kind, kindErr := c.choice("kind", "message", "ordering")
	if err := cmp.Or(pagingErr, kindErr); err != nil {
		return page, err
	}
	prefix := c.query.Get("search")
	var groups []engine.GroupStatus
	err := c.do(func(e *engine.Engine) (missing *broker.Error) {
		groups, missing = e.Groups(c.name, kind == "ordering", max(asked.after, justBefore(prefix)), asked.limit+1)
		return missing
	})
	for _, each := range groups {
		if !strings.HasPrefix(each.Name, prefix) {
			continue
		}
		if len(page.Items) == asked.limit {
			page.Next = page.Items[asked.limit-1].Name
			break
		}
		page.Items = append(page.Items, api.Group{
			Name: each.Name, Kind: cmp.Or(kind, "message"), Waiting: each.Waiting, InFlight: each.InFlight,
			Head: idText(each.Head), Held: each.Held, Owner: describeConsumer(each.Owner),
		})
	}
	return page, err
}

// justBefore returns a string that sorts before text, and after all UTF-8 that does.
func justBefore(text string) string {
	last := len(text) - 1
	if last < 0 || text[last] == 0 {
		return text[:max(last, 0)]
	}
	return text[:last] + string([]byte{text[last] - 1, 0xff})
}

func resumeGroup(skip bool) func(*call, *api.Head) (api.Empty, error) {
	return func(c *call, given *api.Head) (api.Empty, error) {
		group := c.request.PathValue("group")
		if given.Head == nil {
			return api.Empty{}, c.store(func(e *engine.Engine) *broker.Error { return e.Resume(c.name, group, skip) })
		}
		head, err := parseID("head", *given.Head)
		if err != nil {
			return api.Empty{}, err
		}
		c.note("head", head)
		return api.Empty{}, c.store(func(e *engine.Engine) *broker.Error { return e.ResumeHead(c.name, group, head, skip) })
	}
}

func explainWait(c *call) (api.Explanation, error) {
	var position uint64
	if id := c.query.Get("message"); c.query.Has("message") {
		var numeric bool
		if position, numeric = positionOf(id); !numeric {
			if err := c.withMessage(c.name, id, func(found *stored) error {
				position = found.Position
				return nil
			}); err != nil {
				return api.Explanation{}, err
			}
		}
	}
	var why engine.Explanation
	err := c.do(func(e *engine.Engine) (missing *broker.Error) {
		why, missing = e.Why(c.name, position)
		return missing
	})
	return api.Explanation{
		Message: idText(why.Message), Cause: cmp.Or(string(why.Cause), "none"), Summary: why.Summary, Remedy: why.Remedy,
		Blocker: idText(why.Blocker), Consumer: describeConsumer(why.Consumer), Group: why.Group,
		Since: timeOf(why.Since), Until: timeOf(why.Until),
	}, err
}
