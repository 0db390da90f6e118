package recovery

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	. "github.com/towline-mq/towline/test/harness"
)

// stocked has four messages in "work", each from a write of its own.
func stocked(t *testing.T) *Broker {
	t.Helper()
	broker := Start(t, smallDisk)
	sender := broker.Connect().Sender("work")
	sender.Send(Small.Message("a"))
	sender.Send(Small.Message("b"))
	sender.Send(Large.Message("c"))
	sender.Send(Small.Message("d"))
	return broker
}

func TestSalvageOfEachKindOfFile(t *testing.T) {
	t.Parallel()
	body := func(t *testing.T, broker *Broker) (string, int) { return place(t, broker, "b") }
	file := func(pattern string, offset int) func(*testing.T, *Broker) (string, int) {
		return func(_ *testing.T, broker *Broker) (string, int) { return broker.Files(pattern)[0], offset }
	}
	crash := func(_ *testing.T, broker *Broker) {
		broker.Restart()
		broker.Kill()
	}
	stop := func(_ *testing.T, broker *Broker) { broker.Stop() }
	restore := func(t *testing.T, broker *Broker) {
		backup := succeeds(t, backupOf(broker, "-")...)
		broker.Kill()
		broker.Data = newPath(t)
		run(t, 0, []byte(backup), "restore", "-", "--data", broker.Data)
	}
	for name, each := range map[string]struct {
		end                   func(*testing.T, *Broker)
		target                func(*testing.T, *Broker) (string, int)
		stopsStart, anonymous bool
		left                  []string
	}{
		"format":            {stop, file("format", 35), true, false, []string{"a", "b", "c", "d"}},
		"checkpoint":        {stop, file("checkpoint", 20), true, false, []string{"a", "b", "c", "d"}},
		"checkpointed body": {stop, body, false, false, []string{"a", "c", "d"}},
		"replayed body":     {crash, body, true, false, []string{"a", "c", "d"}},
		"pack":              {restore, body, false, false, []string{"a", "c", "d"}},
		"blob":              {stop, file("*.blob", 2<<20+5), false, false, []string{"a", "b", "d"}},
		"frame": {crash, func(t *testing.T, broker *Broker) (string, int) {
			path, offset := body(t, broker)
			return path, offset&^4095 + 17
		}, true, true, []string{"a", "c", "d"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			broker, output := stocked(t), newPath(t)
			each.end(t, broker)
			Mentions(t, succeeds(t, "store", "verify", "--data", broker.Data), "No damage", "4 messages")
			path, offset := each.target(t, broker)
			Corrupt(t, path, offset)
			before := Snapshot(t, broker.Data)
			if each.stopsStart {
				Mentions(t, fails(t, broker.Command().Args[1:]...), path, "towline store verify", "towline store salvage")
			}

			verified, _ := run(t, 1, nil, "store", "verify", "--data", broker.Data, "--json")
			found := parse(t, verified)
			Equal(t, "the number of damages", len(found.Damage), 1)
			damage := found.Damage[0]
			if damage.File != filepath.Base(path) || damage.Offset > offset || (damage.Length > 0 && damage.Offset+damage.Length <= offset) {
				t.Fatalf("%+v does not cover offset %d of %s", damage, offset, path)
			}
			Equal(t, "whether records are unreadable", damage.Unreadable, each.anonymous)
			Equal(t, "the sound messages", found.Messages, len(each.left))

			text := succeeds(t, "store", "salvage", "--data", broker.Data, "--output", output)
			Mentions(t, text, fmt.Sprintf("%s at offset %d", damage.File, damage.Offset))
			switch {
			case each.anonymous:
				Mentions(t, text, "cannot be named", "may come back")
			case len(each.left) == 4:
				Mentions(t, text, "No message is lost")
			default:
				Equal(t, "the lost messages", len(found.Lost), 1)
				Mentions(t, text, fmt.Sprintf(`message %s of "work"`, found.Lost[0].ID))
			}
			Equal(t, "the report of salvage", succeeds(t, "store", "salvage", "--data", broker.Data, "--output", newPath(t), "--json"), verified)
			Equal(t, "the original", Snapshot(t, broker.Data), before)
			holds(t, startOn(t, output), "work", each.left...)
		})
	}
}

func TestPackedMessagesOutliveTheCheckpoint(t *testing.T) {
	t.Parallel()
	broker, data, output := stocked(t), newPath(t), newPath(t)
	broker.Connect().Sender("other").Send(Small.Message("e", Group("g")), Small.Message("f", Ordering("o")))
	run(t, 0, []byte(succeeds(t, backupOf(broker, "-")...)), "restore", "-", "--data", data)
	Corrupt(t, filepath.Join(data, "checkpoint"), 20)
	Mentions(t, succeeds(t, "store", "salvage", "--data", data, "--output", output), `"salvaged.unplaced" holds 5 messages`, ".blob at offset 0")
	salvaged := startOn(t, output)
	Equal(t, "the messages", salvaged.Queue("salvaged.unplaced").Depth, 5)
	Equal(t, "their labels", slices.Sorted(slices.Values(salvaged.Connect().Receiver("salvaged.unplaced").Take(5))), []string{"a", "b", "d", "e", "f"})
}

func TestToolsRefuseTheWrongDirectory(t *testing.T) {
	t.Parallel()
	broker, absent, foreign := stocked(t), newPath(t), t.TempDir()
	Mentions(t, fails(t, "store", "verify", "--data", broker.Data), "in use")
	Mentions(t, fails(t, "store", "salvage", "--data", broker.Data, "--output", absent), "in use")
	Mentions(t, fails(t, "store", "verify", "--data", absent), "does not exist")
	isMissing(t, absent)
	Mentions(t, fails(t, "store", "verify", "--data", foreign), "not a Towline store")

	broker.Stop()
	before := Snapshot(t, broker.Data)
	Check(t, os.WriteFile(filepath.Join(foreign, "notes"), nil, 0o600))
	Mentions(t, fails(t, "store", "salvage", "--data", broker.Data, "--output", foreign), "not empty")
	Mentions(t, fails(t, "store", "salvage", "--data", broker.Data, "--output", filepath.Join(broker.Data, "a", "b")), "outside")
	Equal(t, "the original", Snapshot(t, broker.Data), before)
	run(t, 2, nil, "store", "verify")
	run(t, 2, nil, "store", "salvage", "--data", broker.Data)
	run(t, 2, nil, "store", "verfiy")
}
