package recovery

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/towline-mq/towline/client"
	. "github.com/towline-mq/towline/test/harness"
)

func TestRestoreHasAllThatWasConfirmed(t *testing.T) {
	t.Parallel()
	broker, file, data := Start(t, smallDisk), newPath(t), newPath(t)
	broker.Connect().Receiver("topic://news::group").Close()
	broker.Connect().Sender("topic://news").Send(Small.Message("news"))
	broker.Connect().Sender("work").Send(Small.Message("consumed"), Large.Message("large"), Small.Message("fleeting", NonPersistent), Small.Message("small"))
	worker := broker.Worker()
	worker.Inbox("work").Take("consumed")
	worker.Send("work", JustLarge.Message("committed"))
	worker.Commit()
	worker.Send("work", JustLarge.Message("open"))

	succeeds(t, backupOf(broker, file)...)
	worker.Commit()
	succeeds(t, "restore", file, "--data", data)
	Mentions(t, succeeds(t, "store", "verify", "--data", data), "No damage", "4 messages")
	format := func(directory string) string { return Snapshot(t, directory)[filepath.Join(directory, "format")] }
	if format(data) == format(broker.Data) {
		t.Fatal("the restored store has the identity of the original")
	}
	restored := startOn(t, data)
	restored.Restart()
	holds(t, restored, "work", "large", "small", "committed")
	restored.Connect().Sender("topic://news").Send(Small.Message("later"))
	restored.Connect().Receiver("topic://news::group").Consume("news", "later")
}

func TestBackupOutlastsTheFilesThatItReads(t *testing.T) {
	t.Parallel()
	broker, data := Start(t, smallDisk), newPath(t)
	peer := broker.Connect()
	kept, passing := peer.Sender("kept"), peer.Sender("passing")
	var labels []string
	churn := func(round int) {
		labels = append(labels, fmt.Sprint("kept-", round))
		kept.Send(Small.Message(labels[round]))
		passing.Send(Threshold.Messages(Labels("passing", 8))...)
	}
	// More than the sockets and the pipe hold, and first in the backup.
	peer.Sender("large").Send(Large.Messages(Labels("large", 6))...)
	for round := range 10 {
		churn(round)
	}
	wanted := slices.Clone(labels)

	backup := Command(t, backupOf(broker, "-")...)
	stream, err := backup.StdoutPipe()
	Check(t, err)
	Check(t, backup.Start())
	t.Cleanup(func() { _ = backup.Process.Kill() })
	first := make([]byte, 1)
	_, err = io.ReadFull(stream, first)
	Check(t, err)
	broker.Purge("large")
	for round := 10; round < 20 || len(broker.Files("*.pack")) == 0; round++ {
		if round == 200 {
			t.Fatal("nothing is compacted")
		}
		broker.Purge("passing")
		churn(round)
	}
	broker.Purge("kept")
	if len(broker.Files("*.blob")) == 0 {
		t.Fatal("the backup was not held up")
	}
	rest, err := io.ReadAll(stream)
	Check(t, err)
	Check(t, backup.Wait())
	Eventually(t, func() error {
		if blobs := broker.Files("*.blob"); len(blobs) > 0 {
			return fmt.Errorf("%q are still there", blobs)
		}
		return nil
	})

	run(t, 0, append(first, rest...), "restore", "-", "--data", data)
	restored := startOn(t, data)
	holds(t, restored, "kept", wanted...)
	holds(t, restored, "large", Labels("large", 6)...)
	Equal(t, "the passing messages", restored.Queue("passing").Depth, 80)
}

func TestBackupUnderLoadHasWholeTransactions(t *testing.T) {
	t.Parallel()
	broker := Start(t, smallDisk)
	connection, ctx := Dial(t, broker.Address), t.Context()
	left, err := connection.NewSender(ctx, "left")
	Check(t, err)
	right, err := connection.NewSender(ctx, "right")
	Check(t, err)
	var confirmed atomic.Int64
	var stop atomic.Bool
	pair := func() error {
		transaction, err := connection.Begin(ctx)
		for _, sender := range []*client.Sender{left, right} {
			if err == nil {
				err = transaction.Send(ctx, sender, &client.Message{Body: make([]byte, 2000)})
			}
		}
		if err == nil {
			err = transaction.Commit(ctx)
		}
		return err
	}
	ended := make(chan error, 1)
	go func() {
		var err error
		for err == nil && !stop.Load() {
			if err = pair(); err == nil {
				confirmed.Add(1)
			}
		}
		ended <- err
	}()
	broker.Await("right", func(queue Destination) bool { return queue.Depth > 10 })
	before := map[string]int{}
	for range 3 {
		file := newPath(t)
		before[file] = int(confirmed.Load())
		succeeds(t, backupOf(broker, file)...)
	}
	stop.Store(true)
	Check(t, <-ended)
	for file, least := range before {
		data := newPath(t)
		succeeds(t, "restore", file, "--data", data)
		restored := startOn(t, data)
		if left, right := restored.Queue("left").Depth, restored.Queue("right").Depth; left != right || left < least {
			t.Fatalf("the backup has %d and %d messages, after %d commits", left, right, least)
		}
	}
}

func smallBackup(t *testing.T) []byte {
	t.Helper()
	broker := Start(t, smallDisk)
	broker.Connect().Sender("work").Send(Small.Message("small"), Large.Message("large"))
	return []byte(succeeds(t, backupOf(broker, "-")...))
}

func TestSpoiledBackupIsNotRestored(t *testing.T) {
	t.Parallel()
	whole := smallBackup(t)
	changed := bytes.Clone(whole)
	changed[len(whole)/2] ^= 1
	for _, each := range []struct {
		backup []byte
		cause  string
	}{
		{nil, "cut short"},
		{whole[:len(whole)/2], "cut short"},
		{whole[:len(whole)-8], "without its end marker"},
		{changed, "damaged at offset"},
		{[]byte("<html>Bad gateway</html>"), "not a Towline backup"},
	} {
		data := newPath(t)
		_, complaint := run(t, 1, each.backup, "restore", "-", "--data", data)
		Mentions(t, complaint, each.cause)
		isMissing(t, data)
	}
}

func TestCutBackupKeepsTheEarlierFile(t *testing.T) {
	t.Parallel()
	whole, file := smallBackup(t), newPath(t)
	// A proxy may end a response in good order after losing the broker.
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(whole[:len(whole)-8]) }))
	defer proxy.Close()
	Check(t, os.WriteFile(file, []byte("yesterday's"), 0o600))
	before := Snapshot(t, filepath.Dir(file))
	Mentions(t, fails(t, "backup", file, "--url", proxy.URL), "cut short")
	Equal(t, "the directory", Snapshot(t, filepath.Dir(file)), before)
}

func TestBackupOfADamagedBodyFails(t *testing.T) {
	t.Parallel()
	broker, file := Start(t, smallDisk), newPath(t)
	broker.Connect().Sender("work").Send(Large.Message("large"))
	blob := broker.Files("*.blob")[0]
	Corrupt(t, blob, 1<<20)
	Mentions(t, fails(t, backupOf(broker, file)...), filepath.Base(blob), "offset 1048576")
	isMissing(t, file)
}

func TestRestoreNeedsAnEmptyDirectory(t *testing.T) {
	t.Parallel()
	whole, broker := smallBackup(t), Start(t, smallDisk)
	_, complaint := run(t, 1, whole, "restore", "-", "--data", broker.Data)
	Mentions(t, complaint, "in use")
	broker.Stop()
	before := Snapshot(t, broker.Data)
	_, complaint = run(t, 1, whole, "restore", "-", "--data", broker.Data)
	Mentions(t, complaint, "not empty")
	Equal(t, "the directory", Snapshot(t, broker.Data), before)
}

func TestKilledRestoreIsNoStore(t *testing.T) {
	t.Parallel()
	whole, data := smallBackup(t), newPath(t)
	restore := Command(t, "restore", "-", "--data", data)
	input, err := restore.StdinPipe()
	Check(t, err)
	Check(t, restore.Start())
	_, err = input.Write(whole[:len(whole)-1])
	Check(t, err)
	Check(t, restore.Process.Kill())
	_ = restore.Wait()
	Mentions(t, fails(t, "serve", "--data", data, "--amqp", "127.0.0.1:0", "--http", "127.0.0.1:0"), "interrupted")
	Mentions(t, fails(t, "store", "verify", "--data", data), "interrupted")
}
