package admin

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/towline-mq/towline/internal/admin/api"
	"github.com/towline-mq/towline/internal/ordered"
)

const (
	maxPage = 1000
	// batchSize bounds the messages that a pass over all of them has in memory.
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

// key is an item's place in a list. A page ends at a key and not at an offset, so that items which
// come and go do not shift the others. Its parts are compared as they are, so that a pass over a
// long list builds no text.
type key struct {
	// A list is by rank and then name, or by name and then id.
	rank uint64
	name string
	id   uint64
}

func (k key) compare(other key) int {
	return cmp.Or(cmp.Compare(k.rank, other.rank), strings.Compare(k.name, other.name), cmp.Compare(k.id, other.id))
}

// keyFormat says which numbers a list's keys have in "next" and "after".
type keyFormat uint8

const (
	byName keyFormat = iota
	byRank
	byNameAndID
)

// numberLength is that of a number in a key's text, which is padded with zeros.
const numberLength = 20

func (f keyFormat) format(k key) string {
	switch f {
	case byRank:
		return fmt.Sprintf("%0*d%s", numberLength, k.rank, k.name)
	case byNameAndID:
		return fmt.Sprintf("%s %0*d", k.name, numberLength, k.id)
	default:
		return k.name
	}
}

// parse takes a text that format did not give for a name, which is then a place in the list like any other.
func (f keyFormat) parse(text string) key {
	split := len(text) - numberLength
	switch {
	case f == byRank && split >= 0:
		if rank, err := strconv.ParseUint(text[:numberLength], 10, 64); err == nil {
			return key{rank: rank, name: text[numberLength:]}
		}
	case f == byNameAndID && split > 0:
		if id, err := strconv.ParseUint(text[split:], 10, 64); err == nil {
			return key{name: text[:split-1], id: id}
		}
	}
	return key{name: text}
}

// pager picks one page from a list that it is shown in any order, in memory for two pages.
type pager[T any] struct {
	format keyFormat
	after  key
	limit  int
	total  int
	first  *ordered.Least[keyed[T]]
}

type keyed[T any] struct {
	key  key
	item T
}

func newPager[T any](asked paging, format keyFormat) *pager[T] {
	first := ordered.NewLeast(asked.limit+1, func(a, b keyed[T]) int { return a.key.compare(b.key) })
	return &pager[T]{format: format, after: format.parse(asked.after), limit: asked.limit, first: first}
}

func (p *pager[T]) add(place key, item T) {
	p.total++
	if place.compare(p.after) > 0 {
		p.first.Offer(keyed[T]{place, item})
	}
}

// describePage describes the items that a pager has picked.
func describePage[T, Described any](p *pager[T], describe func(*T) Described) api.Page[Described] {
	picked := p.first.Sorted()
	page := api.Page[Described]{Items: make([]Described, 0, len(picked)), Total: p.total}
	if len(picked) > p.limit {
		picked, page.Next = picked[:p.limit], p.format.format(picked[p.limit-1].key)
	}
	for index := range picked {
		page.Items = append(page.Items, describe(&picked[index].item))
	}
	return page
}

// namesOf is describePage for a pager of names.
func namesOf(p *pager[string]) api.Page[string] {
	return describePage(p, func(name *string) string { return *name })
}

// lists reports whether the user sees a destination, and the search finds its name.
func (c *call) lists(name string, asked paging) bool { return asked.finds(name) && c.sees(name) }
