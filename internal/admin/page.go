package admin

import (
	"fmt"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/towline-mq/towline/internal/admin/api"
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/core"
	"github.com/towline-mq/towline/internal/engine"
)

const (
	maxPage = 1000
	// sliceSize bounds the destinations or messages that one hold of the engine's lock handles.
	sliceSize = 256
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
		if asked.limit, err = strconv.Atoi(text); err != nil || asked.limit < 1 || asked.limit > maxPage {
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

func namesOf(running *core.Core, kind broker.Kind) (names []string) {
	running.Do(func(e *engine.Engine) { names = e.Names(kind) })
	return names
}

// visit calls each, as the engine's owner, for those of the names that still exist.
func visit(running *core.Core, kind broker.Kind, names []string, each func(*engine.Engine, *engine.Status)) {
	var status engine.Status
	for slice := range slices.Chunk(names, sliceSize) {
		running.Do(func(e *engine.Engine) {
			for _, name := range slice {
				var missing *broker.Error
				if status, missing = e.Status(kind, name); missing == nil {
					each(e, &status)
				}
			}
		})
		runtime.Gosched()
	}
}

func visitAll(running *core.Core, kind broker.Kind, each func(*engine.Engine, *engine.Status)) {
	visit(running, kind, namesOf(running, kind), each)
}

// visibleNames returns the destinations that the user sees, and whose names the search finds.
func (c *call) visibleNames(kind broker.Kind, asked paging) []string {
	return slices.DeleteFunc(namesOf(c.Core, kind), func(name string) bool { return !asked.finds(name) || !c.sees(name) })
}
