package operating

import (
	"bufio"
	"io"
	"os/exec"
	"strings"
	"testing"

	. "github.com/towline-mq/towline/test/harness"
)

// askAtTerminal starts a command, and returns what it asks. confirm answers yes,
// and returns the exit status and what the command then prints on stderr.
func askAtTerminal(t *testing.T, command *exec.Cmd) (asked string, confirm func() (status int, complaint string)) {
	t.Helper()
	keyboard, input := terminal(t)
	command.Stdin = input
	pipe, err := command.StderrPipe()
	Check(t, err)
	Check(t, command.Start())
	screen := bufio.NewReader(pipe)
	asked, err = screen.ReadString(']')
	Mentions(t, asked, "[y/N]")
	Check(t, err)
	return asked, func() (int, string) {
		t.Helper()
		_, err := keyboard.WriteString("y\n")
		Check(t, err)
		complaint, err := io.ReadAll(screen)
		Check(t, err)
		_ = command.Wait()
		return command.ProcessState.ExitCode(), string(complaint)
	}
}

// question is askAtTerminal, where confirm requires an exit status and returns all that the command then prints.
func (d desk) question(arguments ...string) (asked string, confirm func(status int) string) {
	d.t.Helper()
	command := d.command(arguments...)
	var output strings.Builder
	command.Stdout = &output
	asked, answerYes := askAtTerminal(d.t, command)
	return asked, func(want int) string {
		d.t.Helper()
		status, complaint := answerYes()
		said := output.String() + complaint
		Equal(d.t, "the exit status after "+said, status, want)
		return said
	}
}

func TestAConfirmedCommandSparesWhatWasInFlightAtTheQuestion(t *testing.T) {
	for _, line := range []string{
		"queue purge work", "message delete work --all", "message delete work --filter n>0", "message move work --all --to other",
	} {
		t.Run(line, func(t *testing.T) {
			d := start(t, "[[queue]]\nname = 'other'")
			d.send("work", numbered(103)...)
			receiver := d.Connect().Receiver("work", NoCredit)
			receiver.Grant(100)
			receiver.Hold(Labels("m", 100)...)
			worker := d.Worker()
			worker.Send("work", Small.Message("staged", Property("n", 1)))
			asked, confirm := d.question(strings.Fields(line)...)
			Mentions(t, asked, " 3 messages from", "in flight: 100")

			receiver.Close()
			worker.Commit()
			d.await("GET queues/work", "104", "ready")
			Mentions(t, confirm(0), " 3 messages from")
			Equal(t, "the messages", d.labels("work"), append(Labels("m", 100), "staged"))
		})
	}
}

func TestAConfirmedRetrySparesLettersThatWereNotCounted(t *testing.T) {
	d := start(t, "")
	peer := d.Connect()
	kill := func(queue, label string) {
		peer.Sender(queue).Send(Small.Message(label))
		receiver := peer.Receiver(queue)
		receiver.Expect(label).Reject()
		receiver.Close()
	}
	kill("work", "in flight")
	kill("work", "first")
	kill("gone", "homeless")
	kill("work", "second")
	d.Delete("gone")
	reader := peer.Receiver("DLQ", NoCredit)
	reader.Grant(1)
	reader.Expect("in flight")
	asked, confirm := d.question("message", "retry", "DLQ", "--all")
	Mentions(t, asked, "retries 2 messages", "in flight: 1", "no way back: 1")

	reader.Close()
	d.do("PUT queues/gone")
	kill("work", "late")
	confirm(0)
	Equal(t, "the retried messages", d.labels("work"), []string{"first", "second"})
	Equal(t, "the letters", d.labels("DLQ"), []string{"in flight", "homeless", "late"})
}

func TestAConfirmedCommandIsRefusedOnANamesake(t *testing.T) {
	for _, line := range []string{"queue purge work", "message move work --all --to other", "queue delete work"} {
		t.Run(line, func(t *testing.T) {
			d := start(t, "[[queue]]\nname = 'other'")
			d.send("work", numbered(2)...)
			_, confirm := d.question(strings.Fields(line)...)
			d.Delete("work")
			d.send("work", numbered(1)...)
			Mentions(t, confirm(1), "not the one that was shown")
			Equal(t, "the messages", d.labels("work"), []string{"m1"})
		})
	}
}

func TestDeletingSaysAllThatGoesAndIsRefusedOnceThereIsMore(t *testing.T) {
	d := start(t, "")
	d.do("PUT queues/news::audit")
	d.send("topic://news", numbered(3)...)
	receiver := d.Connect().Receiver("news::audit", NoCredit)
	receiver.Grant(2)
	receiver.Hold("m1", "m2")
	worker := d.Worker()
	worker.Send("topic://news", Small.Message("staged"))
	d.await("GET topics/news", "1", "contents.staged")

	asked, confirm := d.question("queue", "delete", "news::audit")
	Mentions(t, asked, `the subscription "news::audit" with 3 messages (2 in flight) and 1 send in open transactions, and detaches 1 consumer`)
	worker.Commit()
	Mentions(t, confirm(1), "gained messages", "nothing was deleted")

	asked, confirm = d.question("topic", "delete", "news")
	Mentions(t, asked, `the topic "news" with 1 subscription and 4 messages (2 in flight), and detaches 1 consumer`)
	d.do("PUT queues/news::billing")
	Mentions(t, confirm(1), "gained a subscription")
	Equal(t, "the depth", d.Queue("news::audit").Depth, 4)

	_, confirm = d.question("topic", "delete", "news")
	Mentions(t, confirm(0), "Deleted the topic", "2 subscriptions")
	Equal(t, "the queues", len(d.all("GET queues?limit=9", "name")), 0)
}

func TestAConfirmedSkipTakesOnlyTheHeadThatWasShown(t *testing.T) {
	d := start(t, policy("max_deliveries = 1", "on_poison = 'hold'"))
	d.send("work", numbered(2, Ordering("g"))...)
	ids := d.all("GET queues/work/messages?limit=9", "id")
	receiver := d.Connect().Receiver("work")
	receiver.Expect("m1").Fail()
	d.await("GET queues/work/why", "group-held", "cause")
	Mentions(t, d.run("why", "work"), "towline group retry work g "+ids[0]+"\n")
	asked, confirm := d.question("group", "skip", "work", "g")
	Mentions(t, asked, "message "+ids[0])

	d.Resume("work", "g", "skip")
	receiver.Expect("m2").Fail()
	d.await("GET queues/work/why", "group-held "+ids[1], "cause", "blocker")
	Mentions(t, confirm(1), "not the held head")
	Mentions(t, d.fails(1, "group", "retry", "work", "g", ids[0]), "not the held head")
	Equal(t, "the messages", d.all("GET queues/work/messages?limit=9", "subject", "state"), []string{"m2 held"})

	_, confirm = d.question("group", "skip", "work", "g")
	confirm(0)
	Equal(t, "the letters", d.labels("DLQ"), []string{"m1", "m2"})
}
