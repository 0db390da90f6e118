package operating

import (
	"testing"
	"time"

	. "github.com/towline-mq/towline/test/harness"
)

func TestConfirmedPurgesOfALogSpareWhatCameAfterTheQuestion(t *testing.T) {
	d := start(t, retains)
	messages := numbered(6)
	d.send("topic://orders", messages[:4]...)
	d.commitAt(1, 1)
	askedOfTopic, purgeTopic := d.question("topic", "purge", "orders")
	Mentions(t, askedOfTopic, "2 retained messages", "yet to finish them: 2")
	askedOfGroup, purgeGroup := d.question("queue", "purge", "orders::billing")
	Mentions(t, askedOfGroup, "2 messages", "Only this pull group")
	d.send("topic://orders", messages[4:]...)
	purgeGroup(0)
	Equal(t, "the lag", d.labels("orders::billing"), []string{"m5", "m6"})
	Mentions(t, purgeTopic(0), "Deleted 2 retained messages")
	Equal(t, "what is retained", d.retained(""), []string{"m3", "m4", "m5", "m6"})

	Mentions(t, d.run("topic", "purge", "orders", "--before", "1h", "--yes"), "Deleted 0 ")
	Mentions(t, d.fails(1, "topic", "purge", "orders", "--before", "start", "--yes"), "no message comes before")
	Mentions(t, d.run("topic", "purge", "orders", "--yes"), "Deleted 2 ")
	Equal(t, "the count", d.do("GET topics/orders").text("retention.dropped.purged"), "4")
}

func TestATopicsDeletionShowsAndChecksItsLog(t *testing.T) {
	d := start(t, retains)
	d.commitAt(0, 0)
	d.send("topic://orders", append(numbered(2), Small.Message("later", Delay(time.Hour)))...)
	asked, confirm := d.question("topic", "delete", "orders")
	Mentions(t, asked, "1 pull group, 2 retained messages, 1 delayed message")
	d.send("topic://orders", numbered(1)...)
	Mentions(t, confirm(1), "gained messages")
	_, confirm = d.question("topic", "delete", "orders")
	confirm(0)
	Equal(t, "whether the group is left", d.HasQueue("orders::billing"), false)
}

func TestAConfirmedRewindIsRefusedOnANamesake(t *testing.T) {
	d := start(t, retains)
	d.send("topic://orders", numbered(2)...)
	d.commitAt(1, 1)
	asked, confirm := d.question("queue", "rewind", "orders::billing", "--to", "start")
	Mentions(t, asked, `the pull-group "orders::billing" to the start`, "2 messages again")
	d.Delete("orders::billing")
	d.commitAt(1, 1)
	Mentions(t, confirm(1), "look again")
	_, confirm = d.question("queue", "rewind", "orders::billing", "--to", "5m")
	Mentions(t, confirm(0), "Rewound")
	Equal(t, "the lag", d.labels("orders::billing"), []string{"m1", "m2"})
}
