package engine_test

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/budget"
	"github.com/towline-mq/towline/internal/engine"
	"github.com/towline-mq/towline/internal/filter"
	"github.com/towline-mq/towline/internal/policy"
	"github.com/towline-mq/towline/internal/queue"
	"github.com/towline-mq/towline/internal/record"
	"github.com/towline-mq/towline/internal/replica"
	"github.com/towline-mq/towline/internal/store"
	"github.com/towline-mq/towline/internal/store/simdisk"
)

var fixture = flag.String("fixture", "", "write a new fixture to this path; never replace one that has been released")

// A fixture is a zip of a single broker's directory, a member's, a backup, and the contents of each as text.
func TestFormat1OpensWhole(t *testing.T) {
	archive, err := zip.OpenReader("testdata/format-1.zip")
	if err != nil {
		t.Fatal(err)
	}
	defer archive.Close()
	file := func(name string) []byte {
		content, err := fs.ReadFile(archive, name)
		if err != nil {
			t.Fatal(err)
		}
		return content
	}
	for _, name := range []string{"single", "member", "backup"} {
		disk := simdisk.New(1)
		for _, each := range archive.File {
			if path, inside := strings.CutPrefix(each.Name, name+"/"); inside {
				disk.WriteFile(path, file(each.Name))
			}
		}
		if name == "backup" {
			if _, err := store.Restore(store.Options{FS: disk, Directory: "data"}, bytes.NewReader(file("backup"))); err != nil {
				t.Fatal(err)
			}
		}
		got, kinds := contentsOf(t, disk)
		if want := string(file(name + ".txt")); got != want {
			t.Errorf("the %s has\n%s\nwant\n%s", name, got, want)
		}
		for kind := range byte(record.KindSeen) {
			if name == "single" && !kinds[kind+1] {
				t.Errorf("the journal has no record of the kind %d", kind+1)
			}
		}
	}
}

// These bytes are what each later release must read: see leaveRemarks.
func TestFormat1OpensWithItsTrailingFields(t *testing.T) {
	archive, err := zip.OpenReader("testdata/format-1-remarks.zip")
	if err != nil {
		t.Fatal(err)
	}
	defer archive.Close()
	disk := simdisk.New(1)
	for _, each := range archive.File {
		content, err := fs.ReadFile(archive, each.Name)
		if err != nil {
			t.Fatal(err)
		}
		disk.WriteFile(each.Name, content)
	}
	r := &rig{TB: t, disk: disk, rules: policy.Default(), now: startTime}
	r.boot()
	expectRemarks(r, "old")
	expectRemarks(r, "new")
}

func TestWriteAFixtureWithRemarks(t *testing.T) {
	if *fixture == "" {
		t.Skip("it runs with -fixture")
	}
	disk, files := remarksAcrossACheckpoint(t).disk, map[string][]byte{}
	for _, path := range disk.Paths() {
		files[path] = disk.ReadFile(path)
	}
	writeFixture(t, files)
}

// counter notes the kinds of record that a replay brings.
type counter struct {
	*engine.Engine
	kinds map[byte]bool
}

func (c counter) Apply(record store.Record) error {
	c.kinds[record.Data[0]] = true
	return c.Engine.Apply(record)
}

func loadForFixture(t *testing.T, disk *simdisk.Disk) (*rig, map[byte]bool) {
	r := &rig{TB: t, disk: disk, now: startTime, routing: engine.Routing{Targets: []engine.Target{{Name: "z", MaxBacklog: roomy}}}}
	var err error
	r.store, err = store.Open(store.Options{FS: disk, Directory: "data", Member: true, SegmentSize: 32 << 10})
	r.must(err)
	r.Engine = engine.New(engine.Options{Store: r.store, Logger: slog.New(slog.DiscardHandler), Memory: budget.New(1 << 30), Settings: r.settings()})
	machine := counter{r.Engine, map[byte]bool{}}
	r.must(r.store.Load(machine))
	return r, machine.kinds
}

// contentsOf names each field, so that a field added later leaves the text as it is.
func contentsOf(t *testing.T, disk *simdisk.Disk) (string, map[byte]bool) {
	r, kinds := loadForFixture(t, disk)
	var text strings.Builder
	if log := r.store.Replica(); log != nil {
		fmt.Fprintf(&text, "member %s, id %d, term %d, vote %d, applied %d of %d, %s\n", log.Name, log.ID, log.Term, log.Vote, log.Applied, log.Last(), log.Roster)
	}
	for _, node := range r.Network() {
		fmt.Fprintf(&text, "downstream %s, %d queues\n", node.Name, node.Queues)
	}
	fmt.Fprintln(&text, "topics", slices.Sorted(slices.Values(r.Names(broker.Topic))))
	for _, name := range slices.Sorted(slices.Values(r.Names(broker.Queue))) {
		status, err := r.Status(broker.Queue, name)
		r.allow(err)
		fmt.Fprintf(&text, "%s %s, paused %v, filter %q\n", status.Kind, name, status.Queue.Paused, status.Filter)
		page, err := r.Inspect(name, 0, 1000)
		r.allow(err)
		for _, m := range page {
			head, err := m.Body.Bytes()
			r.must(err)
			digest := sha256.New()
			digest.Write(head)
			if m.Body.BlobSize() > 0 {
				blob, err := m.Body.OpenBlob()
				r.must(err)
				_, err = io.Copy(digest, blob)
				r.must(err)
			}
			a := m.Attempts
			fmt.Fprintln(&text, " ", m.Position, m.Size, m.Priority, m.Expires, string(m.Group), m.ClosesGroup, string(m.Ordering), m.Marked,
				a.Deliveries, a.Failures, a.Releases, a.Due, a.Held, fmt.Sprintf("%.8x", digest.Sum(nil)))
			if m.Origin != nil {
				fmt.Fprintln(&text, "    from", m.Origin.Address, m.Origin.Queue, m.Origin.Reason, m.Origin.Time, m.Origin.Detail, m.Origin.Path)
			}
			if m.Origin != nil && m.Origin.Rejection != (queue.Rejection{}) {
				fmt.Fprintln(&text, "    rejected with", m.Origin.Rejection.Condition, m.Origin.Rejection.Description)
			}
			if a.Remarks != nil {
				fmt.Fprintf(&text, "    remarks %q %s %s\n", a.Annotations(), a.Rejection().Condition, a.Rejection().Description)
			}
		}
	}
	return text.String(), kinds
}

func TestWriteAFixture(t *testing.T) {
	if *fixture == "" {
		t.Skip("it runs with -fixture")
	}
	n := newNetwork(t, 1, roomy, "a>b", "b>z")
	r := n.broker("b")
	r.rules.MaxDeliveries, r.rules.HoldPoison, r.rules.AutoCreateIsSet = 2, true, true
	r.Configure(r.settings())
	useEveryRecord(n, r, "old")
	open := r.Begin(r.connect("across the checkpoint"), 0)
	staged := r.numbered(0, "", 10)
	staged.Transaction = open
	r.Send(r.producer(r.connect("stager"), "across"), staged)
	// Dead bodies bring a checkpoint and a pack.
	r.allow(r.sendNumbers("filler", 1, 200, nil))
	r.drain("filler")
	r.store.Idle()
	r.tidy()
	r.Commit(open, nil, 0)
	useEveryRecord(n, r, "new")

	files := map[string][]byte{}
	keep := func(name string, disk *simdisk.Disk) {
		for _, path := range disk.Paths() {
			files[name+"/"+path] = disk.ReadFile(path)
		}
		text, _ := contentsOf(t, disk.Kill(1))
		files[name+".txt"] = []byte(text)
	}
	keep("single", r.disk)
	var backup bytes.Buffer
	r.must(r.store.Backup(&backup))
	files["backup"], files["backup.txt"] = backup.Bytes(), files["single.txt"]
	keep("member", asMember(t, r.disk.Kill(1)))

	writeFixture(t, files)
}

func writeFixture(t *testing.T, files map[string][]byte) {
	r := &rig{TB: t}
	output, err := os.Create(*fixture)
	r.must(err)
	archive := zip.NewWriter(output)
	for name, content := range files {
		entry, err := archive.Create(name)
		r.must(err)
		_, err = entry.Write(content)
		r.must(err)
	}
	r.must(archive.Close())
	r.must(output.Close())
}

func useEveryRecord(n *network, r *rig, name string) {
	origin, far := n.broker("a"), n.broker("z")
	far.allow(far.Declare(broker.Queue, name+".far"))
	r.allow(r.Declare(broker.Queue, name))
	r.allow(r.Declare(broker.Queue, name+".deleted"))
	r.allow(r.Delete(broker.Queue, name+".deleted"))
	r.allow(r.DeclareGroup(r.address(name+".news::all"), nil))
	red, err := filter.Compile("color = 'red'", "jms")
	r.must(err)
	r.allow(r.Refilter(name+".news::all", red))
	n.setDead("z", false)
	n.rest()
	n.setDead("z", true)
	for _, address := range []string{name, name + ".far", "topic://" + name + ".news", name + ".nowhere"} {
		origin.allow(origin.sendNumbers(address, 1, 2, nil))
	}
	r.rules.AutoCreateIsSet, r.routing.Topics = false, nil
	r.Configure(r.settings())
	n.rest()
	r.rules.AutoCreateIsSet = true
	r.Configure(r.settings())

	client := r.connect("client")
	producer := r.producer(client, name)
	r.Send(r.producer(client, "topic://"+name+".news"), r.numbered(3, "red", 10))
	for number, edit := range []func(*engine.Send){
		func(s *engine.Send) { s.Ordering = []byte("held") },
		func(s *engine.Send) { s.Group, s.ClosesGroup, s.DuplicateKey = []byte("group"), true, []byte("key") },
		func(s *engine.Send) { s.Due, s.Expires, s.Priority = 2*startTime, 3*startTime, 9 },
		func(s *engine.Send) {
			s.Blob, err = r.store.CreateBlob()
			r.must(err)
			_, err = s.Blob.Write(bytes.Repeat([]byte(name), 30_000))
			r.must(err)
			r.must(s.Blob.Finish())
			s.Size += s.Blob.Size()
		},
	} {
		send := r.numbered(10+number, "", 10)
		edit(send)
		r.Send(producer, send)
	}
	consumer, positions := r.receive(client, name, 5)
	committed, abandoned := r.Begin(client, 0), r.Begin(client, 0)
	for _, transaction := range []*engine.Transaction{committed, abandoned} {
		send := r.numbered(20, "", 10)
		send.Transaction = transaction
		r.Send(producer, send)
	}
	r.Settle(consumer, positions[0], engine.Settlement{Transaction: committed})
	r.Commit(committed, client, 0)
	r.Rollback(abandoned, nil, 0)
	r.Settle(consumer, positions[1], engine.Settlement{Outcome: queue.Reject})
	r.Settle(consumer, positions[2], engine.Settlement{Outcome: queue.Reject})
	r.Settle(consumer, positions[3], engine.Settlement{Outcome: queue.Fail})
	r.Disconnect(client, engine.Interrupted)
	r.settle()
	chosen := r.choose(name)
	_, refusal := r.Move(name, chosen[len(chosen)-1:], name+".moved")
	r.allow(refusal)
	r.allow(r.sendNumbers(name+".moved", 30, 30, nil))
	r.settle()
	_, refusal = r.Remove(name+".moved", r.choose(name + ".moved")[1:])
	r.allow(refusal)
	r.allow(r.Pause(name, true))
	r.Stop()
	r.Start()
	r.settle()
}

// asMember founds a cluster on a directory, and leaves a vote, entries and a roster in its journal.
func asMember(t *testing.T, disk *simdisk.Disk) *simdisk.Disk {
	r, _ := loadForFixture(t, disk)
	r.must(r.store.Found(7, "b", replica.Founding(replica.Seat{Name: "b", ID: 7}, map[string]string{"b": "b:7672"}).Encode()))
	r, _ = loadForFixture(t, disk.Kill(1))
	node, err := replica.New(r.store.Replica(), replica.Options{Logger: slog.New(slog.DiscardHandler), ElectionTimeout: time.Second}, time.Time{})
	r.must(err)
	for _, step := range []func(){
		node.Campaign, r.Start, func() { r.allow(r.Pause("old", false)) }, func() { r.must(node.Invite("c", "c:7672")) }, func() { r.allow(r.Pause("new", false)) },
	} {
		for step(); node.BeginWrite(time.Time{}); node.EndWrite() {
			r.must(node.Log().Write())
		}
	}
	return r.disk
}
