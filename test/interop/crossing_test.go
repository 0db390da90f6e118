//go:build interop

package interop

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"slices"
	"strings"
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

func TestEachMessageTypeCrossesBetweenActiveMQsClientAndStomp(t *testing.T) {
	t.Parallel()
	const prose = "größe 大小 🙂 \x00 rope\n"
	for _, client := range []string{"activemq", "activemq-compressing"} {
		t.Run(client, func(t *testing.T) {
			broker := Start(t, "")
			stomp := broker.Stomp()
			stomp.Do(NewFrame("SEND", "destination:/queue/there", "amq-msg-type:text", "content-type:text/csv", "mood:🙂",
				"correlation-id:order-7", "type:order", "priority:9", "reply-to:/topic/news", "expires:4102444800000").WithBytes([]byte(prose)))
			stomp.Do(NewFrame("SUBSCRIBE", "destination:/queue/there", "id:looking", "browser:true"))
			stored := stomp.Expect("MESSAGE")
			stomp.Expect("MESSAGE", "browser:end")

			lines := javaMain(t, "Echo", client).run(t, nil, broker.Address)
			Equal(t, "what the client shows", lines[0], fmt.Sprintf(
				"[String:%s, String:order-7, String:order, String:queue there, String:topic news, Integer:2, Integer:9, Boolean:false, "+
					"Long:%s, Long:4102444800000, String:content-type, String:text/csv, String:mood, String:🙂] text String:%s",
				stored.Header("message-id"), stored.Header("timestamp"), strings.ReplaceAll(prose, "\n", `\n`)))

			stomp.Do(NewFrame("SUBSCRIBE", "destination:/queue/back", "id:back"))
			var bodies []string
			for _, id := range lines[1:] {
				bodies = append(bodies, string(stomp.Expect("MESSAGE", "message-id:"+id, "correlation-id:"+stored.Header("message-id")).Body))
			}
			var entries map[string]any
			var items []any
			Check(t, errors.Join(json.Unmarshal([]byte(bodies[3]), &entries), json.Unmarshal([]byte(bodies[4]), &items)))
			Equal(t, "no body, and the text", bodies[:2], []string{"", prose + prose})
			Equal(t, "a string of the map and of the stream", []any{entries[prose+"7"], items[7]}, []any{prose, prose})
			Equal(t, "the number of bytes", len(bodies[2]), 54)
			Mentions(t, bodies[5], "\xAC\xED", bodies[2]) // the same bytes, serialised
		})
	}
}
