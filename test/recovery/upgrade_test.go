package recovery

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	. "github.com/towline-mq/towline/test/harness"
)

// site is a broker that forwards to a hub, and starts as the earlier release.
type site struct {
	*Broker
	t       *testing.T
	config  string
	leadHub func(*Broker)
	// rounds names each call of stock, in order.
	rounds []string
}

const hubConfig = "name = 'hub'\nqueue = [{name = 'far'}]"

func startReleasedSite(t *testing.T) *site {
	release := EarlierRelease(t)
	t.Parallel()
	target, leadHub := FixedAddress(t)
	config := fmt.Sprintf("name = 'site'\nrouting.targets = [%q]\nrouting.topics = []\n"+
		"queue = [{name = 'work'}, {name = 'ordered'}, {name = 'grouped'}, {name = 'delayed'}, {name = 'poison'}]", target)
	s := &site{Broker: New(t, newPath(t), config), t: t, config: config, leadHub: leadHub}
	s.launch(release)
	s.operate("queue", "create", "news::red")
	s.operate("queue", "filter", "news::red", "color = 'red'")
	return s
}

func (s *site) launch(binary string) {
	command := s.Command()
	command.Path = binary
	s.Launch(command)
}

func (s *site) operate(arguments ...string) {
	succeeds(s.t, append(arguments, "--url", s.HTTPAddress)...)
}

// stock adds state of every kind. The hub is out of reach, so what is sent to it stays in a backlog.
func (s *site) stock(round string) {
	s.rounds = append(s.rounds, round)
	peer := s.Connect()
	peer.Sender("work").Send(Small.Message(round+"-keyed", DuplicateKey(round)), JustLarge.Message(round+"-large"))
	peer.Sender("ordered").Send(Small.Message(round, Ordering("one")))
	peer.Sender("grouped").Send(Small.Message(round, Group("one")))
	peer.Sender("delayed").Send(Small.Message(round, Delay(time.Hour)))
	peer.Sender("topic://news").Send(Small.Message(round, Property("color", "red")), Small.Message("blue", Property("color", "blue")))
	peer.Sender("far").Send(Small.Message(round), JustLarge.Message(round+"-large"))
	peer.Sender("poison").Send(Small.Message(round))
	peer.Receiver("poison").Expect(round).Reject()
	s.AwaitDepth("DLQ", len(s.rounds))
	peer.Close()
}

// stockAcrossACheckpoint leaves state both in the checkpoint and in the journal that follows it.
func (s *site) stockAcrossACheckpoint() {
	s.stock("old")
	s.Stop()
	s.launch(EarlierRelease(s.t))
	s.stock("new")
}

// expectWhole runs this release on a directory, and requires all that stock has left to be there and to behave as it should.
func (s *site) expectWhole(data string) {
	t, upgraded := s.t, New(s.t, data, s.config)
	upgraded.Start()
	Equal(t, "the format", upgraded.Format(), 2)
	upgraded.Restart()
	peer := upgraded.Connect()

	peer.Sender("work").Send(Small.Message("repeat", DuplicateKey("old")), Small.Message("repeat", DuplicateKey("new")))
	holds(t, upgraded, "work", "old-keyed", "old-large", "new-keyed", "new-large")
	holds(t, upgraded, "DLQ", "old", "new")
	Equal(t, "the delayed messages", upgraded.Queue("delayed").Delayed, 2)

	peer.Sender("topic://news").Send(Small.Message("blue", Property("color", "blue")), Small.Message("later", Property("color", "red")))
	Equal(t, "the subscription's depth", upgraded.Queue("news::red").Depth, 3)
	peer.Receiver("news::red", Selector("color = 'red'")).Consume("old", "new", "later")

	Equal(t, "the messages behind their ordering group's head", upgraded.Queue("ordered").Blocked, 1)
	holds(t, upgraded, "ordered", "old", "new")
	owner := peer.Receiver("grouped", NoCredit)
	owner.Grant(1)
	owner.Expect("old")
	peer.Receiver("grouped").ExpectNothing()
	owner.Grant(1)
	owner.Expect("new")

	hub := Start(t, hubConfig)
	s.leadHub(hub)
	hub.Connect().Receiver("far").Consume("old", "old-large", "new", "new-large")
}

func TestADirectoryOfTheReleaseOpensWhole(t *testing.T) {
	for name, end := range map[string]func(*Broker){"stopped": (*Broker).Stop, "killed": (*Broker).Kill} {
		t.Run(name, func(t *testing.T) {
			s := startReleasedSite(t)
			s.stockAcrossACheckpoint()
			end(s.Broker)
			s.expectWhole(s.Data)
		})
	}
}

func TestABackupOfTheReleaseRestoresWhole(t *testing.T) {
	s := startReleasedSite(t)
	s.stockAcrossACheckpoint()
	file, data := newPath(t), newPath(t)
	s.operate("backup", file)
	s.Kill()
	backup, err := os.ReadFile(file)
	Check(t, err)
	Mentions(t, string(backup[:30]), "towline backup format 1\n")
	succeeds(t, "restore", file, "--data", data)
	s.expectWhole(data)
}

func TestTheOfflineToolsReadADirectoryOfTheReleaseAndLeaveIt(t *testing.T) {
	s := startReleasedSite(t)
	s.stockAcrossACheckpoint()
	s.Kill()
	before, output := Snapshot(t, s.Data), newPath(t)
	Mentions(t, succeeds(t, "store", "verify", "--data", s.Data), "No damage", "18 messages")
	succeeds(t, "store", "salvage", "--data", s.Data, "--output", output)
	Equal(t, "the directory", Snapshot(t, s.Data), before)
	s.expectWhole(output)
}

func TestTheReleaseRefusesFormat2AndHarmsNothing(t *testing.T) {
	release := EarlierRelease(t)
	t.Parallel()
	broker, file, output := Start(t, ""), newPath(t), newPath(t)
	broker.Connect().Sender("work").Send(Small.Message("kept"))
	succeeds(t, backupOf(broker, file)...)
	broker.Kill()
	before := Snapshot(t, broker.Data)
	const newer = "written in format 2 by a newer Towline"
	for _, each := range []struct {
		arguments []string
		cause     string
	}{
		{broker.Command().Args[1:], newer},
		{[]string{"store", "verify", "--data", broker.Data}, newer},
		{[]string{"store", "salvage", "--data", broker.Data, "--output", output}, newer},
		{[]string{"restore", file, "--data", output}, "from a newer Towline"},
	} {
		command := Command(t, each.arguments...)
		command.Path = release
		complaint, err := command.CombinedOutput()
		Fails(t, err)
		Mentions(t, string(complaint), each.cause)
		Equal(t, "the directory after "+strings.Join(each.arguments[:2], " "), Snapshot(t, broker.Data), before)
		isMissing(t, output)
	}
	broker.Start()
	holds(t, broker, "work", "kept")
}
