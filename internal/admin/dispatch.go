package admin

import (
	"cmp"

	"github.com/towline-mq/towline/internal/admin/api"
	"github.com/towline-mq/towline/internal/core"
)

func describeConsumer(status *core.ConsumerStatus) *api.Consumer {
	if status == nil {
		return nil
	}
	return &api.Consumer{
		ID: idText(status.ID), Queue: status.Queue, ClientID: status.ClientID, Selector: status.Selector, Browser: status.Browser,
		Credit: status.Credit, Unsettled: status.Unsettled, Delivered: status.Delivered, Groups: status.Groups,
		Exclusive: status.Exclusive, Priority: status.Priority, Standby: status.Standby, Progressed: timeOf(status.ProgressAt),
	}
}

// listConsumers serves one queue's route, and the one without a name.
func listConsumers(c *call) (api.Page[api.Consumer], error) {
	asked, err := c.paging(maxPage)
	if err != nil {
		return api.Page[api.Consumer]{}, err
	}
	chosen := newPager[core.ConsumerStatus](asked, byNameAndID)
	err = eachConsumer(c.ctx, c.operator, c.name, func(each *core.ConsumerStatus) {
		found := asked.finds(each.ClientID) || (c.name == "" && asked.finds(each.Queue))
		if found && c.sees(each.Queue) {
			chosen.add(key{name: each.Queue, id: each.ID}, *each)
		}
	})
	return describePage(chosen, func(each *core.ConsumerStatus) api.Consumer { return *describeConsumer(each) }), err
}

func listGroups(c *call) (api.Page[api.Group], error) {
	page := api.Page[api.Group]{Items: []api.Group{}}
	asked, pagingErr := c.paging(maxPage)
	kind, kindErr := c.choice("kind", "message", "ordering")
	if err := cmp.Or(pagingErr, kindErr); err != nil {
		return page, err
	}
	groups, next, err := c.operator.Groups(c.ctx, core.GroupQuery{
		Queue: c.name, Ordering: kind == "ordering", Prefix: c.query.Get("search"), After: asked.after, Limit: asked.limit,
	})
	page.Next = next
	for _, each := range groups {
		page.Items = append(page.Items, api.Group{
			Name: each.Name, Kind: cmp.Or(kind, "message"), Waiting: each.Waiting, InFlight: each.InFlight,
			Head: idText(each.Head), Held: each.Held, Owner: describeConsumer(each.Owner),
		})
	}
	return page, err
}

func resumeGroup(skip bool) func(*call, *api.Head) (api.Empty, error) {
	return func(c *call, given *api.Head) (api.Empty, error) {
		group := core.HeldGroup{Queue: c.name, Name: c.request.PathValue("group")}
		if given.Head != nil {
			head, err := parseID("head", *given.Head)
			if err != nil {
				return api.Empty{}, err
			}
			c.note("head", head)
			group.Head = head
		}
		return api.Empty{}, c.operator.ResumeGroup(c.ctx, group, skip)
	}
}

// askedPosition returns the position of the message that the query names, or 0 if it names none.
func (c *call) askedPosition() (uint64, error) {
	if !c.query.Has("message") {
		return 0, nil
	}
	id := c.query.Get("message")
	position, numeric := positionOf(id)
	if numeric {
		return position, nil
	}
	err := c.withMessage(c.name, id, func(found *stored) error {
		position = found.Position
		return nil
	})
	return position, err
}

func explainWait(c *call) (api.Explanation, error) {
	position, err := c.askedPosition()
	if err != nil {
		return api.Explanation{}, err
	}
	why, err := c.operator.Why(c.name, position)
	return api.Explanation{
		Message: idText(why.Message), Cause: cmp.Or(string(why.Cause), "none"), Summary: why.Summary, Remedy: why.Remedy,
		Blocker: idText(why.Blocker), Consumer: describeConsumer(why.Consumer), Group: why.Group, Transaction: why.Transaction,
		Since: timeOf(why.Since), Until: timeOf(why.Until),
	}, err
}
