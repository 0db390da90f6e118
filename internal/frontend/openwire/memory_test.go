package openwirefront_test

import (
	"testing"
	"testing/synctest"

	"github.com/towline-mq/towline/internal/budget"
	"github.com/towline-mq/towline/internal/budget/budgettest"
	"github.com/towline-mq/towline/internal/openwire"
)

func TestSessionsAndLinksAreCountedAsTheHeapGrows(t *testing.T) {
	for name, open := range map[string]func(openwire.ConsumerID) openwire.Command{
		"sessions": func(id openwire.ConsumerID) openwire.Command {
			return &openwire.SessionInfo{Session: openwire.SessionID{Connection: id.Connection, Value: id.Value}}
		},
		"producers": func(id openwire.ConsumerID) openwire.Command {
			return &openwire.ProducerInfo{Producer: openwire.ProducerID(id)}
		},
		"consumers": func(id openwire.ConsumerID) openwire.Command {
			return &openwire.ConsumerInfo{Consumer: id, Destination: work, Prefetch: 1}
		},
	} {
		t.Run(name, func(t *testing.T) {
			withPipesOf(t, 256<<20, func(b *pipedBroker) {
				c := b.connect(0)
				budgettest.Compare(b.t, b.Memory, budget.Links, func() {
					for id := c.consumer; id.Value < 12_000; id.Value++ {
						c.do(open(id))
					}
				})
			})
		})
	}
}

func TestDispatchesAreCountedAsTheHeapGrows(t *testing.T) {
	const count = 20_000
	withPipesOf(t, 256<<20, func(b *pipedBroker) {
		c := b.connect(0)
		for range count {
			sent := c.message(openwire.TypeBytesMessage, []byte("x"))
			sent.Persistent = false
			c.do(sent)
		}
		budgettest.Compare(b.t, b.Memory, budget.Unsettled, func() {
			c.do(&openwire.ConsumerInfo{Consumer: c.consumer, Destination: work, Prefetch: count})
			for range count {
				expect[*openwire.MessageDispatch](c)
			}
			synctest.Wait()
		})
	})
}
