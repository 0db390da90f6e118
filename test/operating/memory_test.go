package operating

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/Azure/go-amqp"

	. "github.com/towline-mq/towline/test/harness"
)

func TestStatusSaysWhatHoldsTheMemoryAndWho(t *testing.T) {
	const held = 3000
	d := start(t, "[limits]\nmemory = '64MiB'")
	d.send("deep", numbered(held)...)
	for index := range 7 {
		d.send(fmt.Sprint("shallow.", index), numbered(1)...)
		d.Connect().Receiver(fmt.Sprint("shallow.", index), NoCredit)
	}
	hoarder := Connect(t, d.Address, &amqp.ConnOptions{ContainerID: "hoarder"})
	receiver := hoarder.Receiver("deep", Prefetch(held))
	for range held {
		receiver.Next()
	}

	status := d.await("GET status", "67108864 hoarder unsettled deep queue 3000", "memory.limit", "memory.clients.0.client_id",
		"memory.clients.0.uses.0.kind", "memory.destinations.0.name", "memory.destinations.0.kind", "memory.destinations.0.messages")
	Equal(t, "the clients that are named", len(status.each("memory.clients", "connection")), 5)
	Equal(t, "the destinations that are named", len(status.each("memory.destinations", "name")), 5)
	sum, previous := 0, 64<<20
	for _, text := range status.each("memory.uses", "bytes") {
		size, err := strconv.Atoi(text)
		Check(t, err)
		Equal(t, "whether the uses are largest first", size > 0 && size <= previous, true)
		sum, previous = sum+size, size
	}
	Equal(t, "the sum of the uses", status.text("memory.bytes"), strconv.Itoa(sum))

	connection := status.text("memory.clients.0.connection")
	Mentions(t, d.run("status"), "of 64.0 MiB\nIndexes: ", "MEMORY SIZE HOLDS\n", "KiB unsettled deliveries\n",
		"ADDRESS\n"+connection+" ", "KiB unsettled hoarder ", "MESSAGES\ndeep ", "KiB queue 3000\n")
	Equal(t, "the first client with --json", parse(t, d.run("status", "--json")).text("memory.clients.0.client_id"), "hoarder")
	const unsettled = `towline_memory_bytes{kind="unsettled"}`
	size, err := strconv.ParseFloat(d.metrics()[unsettled], 64)
	Check(t, err)
	Equal(t, "whether the metric has the deliveries", size > 16*held, true)

	d.run("connection", "close", connection)
	Eventually(t, func() error {
		size, text := d.metrics()[unsettled], d.run("status")
		if size != "0" || strings.Contains(text, "hoarder") {
			return fmt.Errorf("%s bytes are unsettled, and the status is:\n%s", size, text)
		}
		return nil
	})
}
