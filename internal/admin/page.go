package admin

import (
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/towline-mq/towline/internal/admin/api"
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/core"
)

const (
	maxPage = 1000
	// batchSize bounds the destinations or messages that a pass over all of them has in memory.
	batchSize = 256
)

// paging is the part of a list that a request asks for.
type paging struct {
	after, search string
	limit         int
}

func (c *call) paging(defaultLimit int) (paging, error) {
	asked := paging{after: c.query.Get("after"), search: strings.ToLower(c.query.Get("search")), limit: defaultLimit}
	if text := c.query.Get("limit"); text != "" {
		var err error
		asked.limit, err = strconv.Atoi(text)
		if err != nil || asked.limit < 1 || asked.limit > maxPage {
			return asked, invalid("limit must be a number from 1 to %d", maxPage)
		}
	}
	return asked, nil
}

func (p paging) finds(texts ...string) bool {
	return p.search == "" || slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(strings.ToLower(text), p.search) })
}

// keyed is an item with its place in a list. A page ends at a key and not at an
// offset, so that items which come and go do not shift the others.
type keyed[T any] struct {
	key  string
	item T
}

// numberKey sorts as text the way that its number does.
func numberKey(number uint64) string { return fmt.Sprintf("%020d", number) }

func pageOf[T any](asked paging, all []keyed[T]) api.Page[T] {
	page := api.Page[T]{Items: []T{}, Total: len(all)}
	all = slices.DeleteFunc(all, func(each keyed[T]) bool { return each.key <= asked.after })
	slices.SortFunc(all, func(a, b keyed[T]) int { return strings.Compare(a.key, b.key) })
	if len(all) > asked.limit {
		all, page.Next = all[:asked.limit], all[asked.limit-1].key
	}
	for _, each := range all {
		page.Items = append(page.Items, each.item)
	}
	return page
}

// statuses yields those of the names that still exist. Each is valid until the next.
func (c *call) statuses(kind broker.Kind, names []string) iter.Seq[*core.Status] {
	return func(yield func(*core.Status) bool) {
		var batch []core.Status
		for some := range slices.Chunk(names, batchSize) {
			batch = c.operator.AppendStatuses(batch[:0], kind, some)
			for index := range batch {
				if !yield(&batch[index]) {
					return
				}
			}
		}
	}
}

// visibleNames returns the destinations that the user sees, and whose names the search finds.
func (c *call) visibleNames(kind broker.Kind, asked paging) []string {
	return slices.DeleteFunc(c.operator.Names(kind), func(name string) bool { return !asked.finds(name) || !c.sees(name) })
}
