package record_test

import (
	"reflect"
	"testing"

	"github.com/towline-mq/towline/internal/record"
	"github.com/towline-mq/towline/internal/topology"
)

var nodes = topology.Nodes{
	{
		ID: topology.BrokerID{1}, Name: "a", Version: 7, Complete: true, Targets: []topology.BrokerID{{2}, {3}, {4}},
		Queues: []string{"p", "q"}, Unclaimed: []string{"q"}, Subscribed: []string{"news.#"},
		Patterns: map[topology.BrokerID]topology.Patterns{{2}: {Topics: []string{}}, {3}: {Topics: []string{"t"}, Queues: []string{"q"}}},
	},
	{ID: topology.BrokerID{2}, Name: "b"},
}

func TestAnAdvertReadsBackWithItsNotes(t *testing.T) {
	if read, err := record.DecodeNodes(record.AppendNodes(nil, nodes...)); err != nil || !reflect.DeepEqual(read, nodes) {
		t.Errorf("got %+v, %v", read, err)
	}
}

func TestAMalformedAdvertIsAnError(t *testing.T) {
	bare := record.AppendNodes(nil, nodes[1])
	noted := record.AppendNodes(nil, &topology.Node{ID: nodes[1].ID, Name: "b", Unclaimed: []string{"q"}})
	for name, advert := range map[string][]byte{
		"empty":           nil,
		"cut short":       bare[:len(bare)-1],
		"a note first":    noted[len(bare):],
		"no id":           record.AppendNodes(nil, &topology.Node{Name: "a"}),
		"unsorted queues": record.AppendNodes(nil, &topology.Node{ID: topology.BrokerID{1}, Queues: []string{"q", "p"}}),
		"a queue unnamed": record.AppendNodes(nil, &topology.Node{ID: topology.BrokerID{1}, Queues: []string{""}}),
	} {
		if read, err := record.DecodeNodes(advert); err == nil {
			t.Errorf("%s: got %+v", name, read)
		}
	}
}

func TestHeadersWithOneTrailShareIt(t *testing.T) {
	known := record.Trails{}
	sent := record.Hop{Trail: trail, Number: 1, Due: -2, Expires: 3}
	first, err := record.DecodeHeader(sent.AppendHeader(nil), known)
	if err != nil || !reflect.DeepEqual(first, sent) {
		t.Fatalf("got %+v, %v", first, err)
	}
	sent.Number++
	if second, _ := record.DecodeHeader(sent.AppendHeader(nil), known); second.Trail != first.Trail {
		t.Error("the second has a trail of its own")
	}
}

func TestReturnPathsReadBackWithinTheHopLimit(t *testing.T) {
	paths := [][]topology.BrokerID{{{1}}, make([]topology.BrokerID, topology.MaxHops-1)}
	list := record.AppendPath(record.AppendPath(nil, paths[0]), paths[1])
	if read, err := record.DecodePaths(list); err != nil || !reflect.DeepEqual(read, paths) {
		t.Errorf("got %v, %v", read, err)
	}
	for _, length := range []int{0, topology.MaxHops} {
		if _, err := record.DecodePaths(record.AppendPath(nil, make([]topology.BrokerID, length))); err == nil {
			t.Errorf("a path of %d brokers is accepted", length)
		}
	}
}
