//go:build interop

package interop

import (
	"flag"
	"fmt"
	"slices"
	"testing"

	. "github.com/towline-mq/towline/test/harness"
)

var crossingSize = flag.Int("crossing-size", 24<<20, "the size of the largest bodies that cross between JMS clients")

// Each of the six types crosses with no body, a small one, and one above the broker's memory. Both clients
// must show the same headers, properties and body.
func TestEachMessageTypeCrossesBetweenJMSClientsUnchanged(t *testing.T) {
	const types, mostMemory = 6, 48 << 20
	sizes := []string{"0", "1000", "50000", "300000", fmt.Sprint(*crossingSize)}
	for _, pair := range [][2]string{
		{"activemq", "activemq"}, {"activemq", "qpid"}, {"qpid", "activemq"}, {"activemq-compressing", "activemq"}, {"activemq-compressing", "qpid"},
	} {
		t.Run(pair[0]+" to "+pair[1], func(t *testing.T) {
			broker := Start(t, "limits.memory = '16MiB'\n")
			crossing := slices.Insert(javaMain(t, "Crossing", pair[0]), 1, fmt.Sprint("-Xmx", 256<<20+12**crossingSize))
			lines := crossing.run(t, nil, slices.Concat([]string{broker.Address}, pair[:], sizes)...)
			Equal(t, "the number of lines", len(lines), 2*types*len(sizes))
			for shown := range slices.Chunk(lines, 2) {
				Equal(t, "a message", shown[1], shown[0])
			}
			peak, known := broker.PeakMemory()
			t.Logf("the broker took %d MiB of memory", peak>>20)
			Equal(t, "that is little", !known || peak <= mostMemory, true)
		})
	}
}
