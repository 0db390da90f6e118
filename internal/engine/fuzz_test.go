package engine_test

import (
	"testing"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/engine"
)

// FuzzWhatBrokersAndClientsSay gives the middle of a network any advert, route
// header and address. It must accept or refuse each, come to rest, and read
// back what it stored, from the journal and from a checkpoint.
func FuzzWhatBrokersAndClientsSay(f *testing.F) {
	routes := []string{"a>b", "b>c", "b>d", "c>d"}
	sample := newNetwork(f, 1, 1<<20, routes...)
	sample.broker("d").allow(sample.broker("d").Declare(broker.Queue, "work"))
	sample.rest()
	sample.broker("a").allow(sample.broker("a").sendNumbers("work", 1, 1, nil))
	link := sample.wires[0]
	link.carry(1)
	sample.broker("a").settle()
	header := link.fromSide.events[0].AppendRouteHeader(nil)
	for _, address := range []string{"queue://work", "/topic/a.*.#", "t::group", "$route::queue://work", "$temp.1"} {
		f.Add(sample.broker("c").Advert(), header, address)
	}
	f.Fuzz(func(t *testing.T, advert, header []byte, text string) {
		r := newNetwork(t, 1, 1<<20, "b>c").broker("b")
		_ = r.Learn("c", advert)
		if address, err := broker.ParseAddress(text, broker.AnyKind); err == nil {
			client, send := r.connect("client"), r.numbered(1, "", 10)
			_, _ = r.OpenConsumer(client, engine.ConsumerOptions{Address: address})
			send.Route = header
			sends := 0
			for _, open := range []func(*engine.Client, any, broker.Address) (*engine.Producer, *broker.Error){r.OpenRouteProducer, r.OpenProducer} {
				if producer, err := open(client, nil, address); err == nil {
					r.Send(producer, send)
					sends++
				}
			}
			if answers := r.settle(); len(answers) != sends {
				t.Fatalf("%d sends have the answers %+v", sends, answers)
			}
		}
		r.settle()
		r.crash()
		r.settle()
		r.Advert()
		r.must(r.store.Close())
		r.crash()
	})
}
