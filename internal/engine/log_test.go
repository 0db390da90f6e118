package engine_test

import (
	"slices"
	"testing"
	"time"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/engine"
	"github.com/towline-mq/towline/internal/policy"
)

func TestATopicRetainsWhatItsSubscriptionsHaveConsumed(t *testing.T) {
	r := newRig(t, 1, retaining(2))
	r.allow(r.DeclareGroup(r.address("t::g"), nil))
	r.publish(1, 5, 100)
	if bodies := r.store.Usage().Bodies; bodies != 5 {
		t.Fatalf("5 messages have %d bodies", bodies)
	}
	r.drain("t::g")
	r.acrossRestarts(func() {
		r.expectRetained(0, 1, 3, 5)
		r.expectRetained(1, 2, 4)
	})
}

func TestANonPersistentMessageKeepsItsOffset(t *testing.T) {
	r := newRig(t, 1, retaining(1))
	r.publish(1, 2, 0, func(send *engine.Send) { send.Durable = false })
	r.acrossRestarts(func() { r.expectRetained(0, 1, 2) })
}

func TestAGroupKeepsToOnePartitionWhateverItsSenderChooses(t *testing.T) {
	r := newRig(t, 1, retaining(4))
	r.publish(1, 4, 0, func(send *engine.Send) { send.Group, send.Partition = []byte("a"), uint16(send.Token) })
	var filled []uint64
	for partition := range 4 {
		filled = append(filled, r.offsets(partition).Next)
	}
	if slices.Max(filled) != 4 {
		t.Fatalf("the partitions have %v", filled)
	}
}

func TestAMessageGetsItsOffsetWhenItBecomesVisible(t *testing.T) {
	r := newRig(t, 1, retaining(2))
	inSecond := func(send *engine.Send) { send.Partition = 2 }
	r.publish(1, 1, 0, inSecond, func(send *engine.Send) { send.Due = r.now + 5000 })
	client := r.connect("c")
	staged := r.numbered(2, "red", 0)
	staged.Transaction, staged.Partition = r.Begin(client, 0), 2
	r.Send(r.producer(client, "topic://t"), staged)
	r.publish(3, 3, 0, inSecond)
	r.Commit(staged.Transaction, client, 0)
	r.settle()
	r.acrossRestarts(func() { r.expectRetained(1, 3, 2) })
	r.advance(5000)
	r.settle()
	r.acrossRestarts(func() { r.expectRetained(1, 3, 2, 1) })
}

func TestSeekingByTimeIsExact(t *testing.T) {
	r := newRig(t, 1, retaining(1))
	for number := range 3 {
		r.advance(1)
		r.publish(number, number, 0)
	}
	r.acrossRestarts(func() {
		offsets, err := r.Offsets(reader("", 0), startTime+2)
		r.allow(err)
		if offsets.AtTime != 1 {
			t.Fatalf("the second millisecond is at offset %d", offsets.AtTime)
		}
	})
}

func TestReceiptsHaveTheOffsetsThatPullsShow(t *testing.T) {
	r := newRig(t, 1, policy.Default())
	r.adjustEngine = func(options *engine.Options) { options.TurnSize = 16 }
	r.crash()
	client := r.connect("c")
	producer := r.producer(client, "topic://t")
	producer.WantReceipts()
	send := func(number int, in *engine.Transaction) {
		numbered := r.numbered(number, "red", 0)
		numbered.Transaction, numbered.Partition = in, 3
		r.Send(producer, numbered)
	}
	send(1, nil)
	batch := r.Begin(client, 0)
	for number := 2; number <= 200; number++ {
		send(number, batch)
	}
	r.Commit(batch, client, 2)
	// This one is applied while the commit is still being placed.
	send(201, nil)
	receipts := map[uint64]engine.Receipt{}
	for _, each := range r.settle() {
		if each.Receipt != nil {
			receipts[each.Token] = *each.Receipt
		}
	}
	pulled := r.pull(reader("", 2), 0).Messages
	for _, number := range []uint64{1, 2, 201} {
		if want := (engine.Receipt{Position: pulled[number-1].Position, Partition: 2, Offset: number - 1}); receipts[number] != want {
			t.Errorf("send %d has the receipt %+v, and should have %+v", number, receipts[number], want)
		}
	}
}

func TestOldMessagesGoAndTheirOffsetsAreNotUsedAgain(t *testing.T) {
	r := newRig(t, 1, retaining(1))
	r.publish(1, 2, 0)
	r.advance(time.Minute.Milliseconds())
	r.publish(3, 3, 0)
	r.now = r.NextTimer()
	r.advance(0)
	r.settle()
	r.acrossRestarts(func() { r.expectRetained(0, 3) })
	r.advance(time.Minute.Milliseconds())
	r.settle()
	r.acrossRestarts(func() {
		if offsets, bodies := r.offsets(0), r.store.Usage().Bodies; offsets.First != 3 || offsets.Next != 3 || bodies != 0 {
			t.Fatalf("the empty partition has %+v, and the store %d bodies", offsets, bodies)
		}
	})
}

func TestBoundsDropTheOldestThatEveryGroupHasFinished(t *testing.T) {
	size := newRig(t, 1, retaining(1)).numbered(1, "red", 100).Size
	for name, bound := range map[string]func(*policy.Policy){
		"count": func(rules *policy.Policy) { rules.RetainMessages = 2 },
		"size":  func(rules *policy.Policy) { rules.RetainBytes = 2*size + 1 },
	} {
		t.Run(name, func(t *testing.T) {
			rules := retaining(1)
			bound(&rules)
			r := newRig(t, 1, rules)
			r.expectCursor(reader("g", 0), engine.AtFirst, 0)
			r.publish(1, 5, 100)
			r.commitOffset(reader("g", 0), 1)
			r.acrossRestarts(func() { r.expectRetained(0, 2, 3, 4, 5) })
			r.commitOffset(reader("g", 0), 5)
			r.expectRetained(0, 4, 5)
		})
	}
}

func TestAgeNeverDropsWhatAGroupNeeds(t *testing.T) {
	r := newRig(t, 1, retaining(1))
	r.expectCursor(reader("g", 0), engine.AtFirst, 0)
	r.publish(1, 2, 0)
	r.advance(100 * time.Hour.Milliseconds())
	r.acrossRestarts(func() {
		r.settle()
		r.expectRetained(0, 1, 2)
	})
	r.commitOffset(reader("g", 0), 1)
	r.expectRetained(0, 2)
}

func TestALogGoesWithItsPolicyUnlessItIsReadByOffset(t *testing.T) {
	for _, byOffset := range []bool{false, true} {
		r := newRig(t, 1, retaining(1))
		r.publish(1, 2, 0)
		if byOffset {
			r.pull(reader("", 0), 0)
		}
		r.rules = policy.Default()
		r.Configure(r.settings())
		r.advance(2000)
		r.settle()
		r.acrossRestarts(func() {
			if bodies := r.store.Usage().Bodies; (bodies == 2) != byOffset {
				t.Fatalf("read by offset: %v; %d bodies are left", byOffset, bodies)
			}
		})
	}
}

func TestDeletingATopicFreesItsLog(t *testing.T) {
	r := newRig(t, 1, retaining(2))
	before := r.Memory.Stored()
	r.expectCursor(reader("g", 0), engine.AtFirst, 0)
	r.publish(1, 9000, 0)
	r.publish(1, 1, 0, func(send *engine.Send) { send.Due = r.now + 5000 })
	client := r.connect("c")
	held, err := r.Pull(client, engine.PullOptions{Reader: reader("g", 0), Offset: 4500, Waits: true})
	r.allow(err)
	r.allow(r.Delete(broker.Topic, "t"))
	r.settle()
	if !held.Result.Moved || held.Result.Resume != 0 {
		t.Fatalf("the pull that waited got %+v", held.Result)
	}
	if left := r.Memory.Stored() - before - r.store.IndexBytes(); left != 0 {
		t.Fatalf("%d bytes are still charged", left)
	}
	r.acrossRestarts(func() {
		if bodies := r.store.Usage().Bodies; bodies != 0 || len(r.TopicsOfGroup("g")) != 0 {
			t.Fatalf("%d bodies are left, and the groups of %v", bodies, r.TopicsOfGroup("g"))
		}
	})
}

func TestAGroupsDeadLettersStayUntilTheyAreReadOrAPolicySaysOtherwise(t *testing.T) {
	letters := engine.Reader{Topic: "%DLQ%g", Group: "mender"}
	for name, release := range map[string]func(*rig){
		"read": func(r *rig) { r.commitOffset(letters, 1) },
		"policy": func(r *rig) {
			r.rules = retaining(1)
			r.Configure(r.settings())
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, 1, policy.Default())
			producer := r.producer(r.connect("c"), "topic://"+letters.Topic)
			producer.WantReceipts()
			r.Send(producer, r.numbered(1, "red", 0))
			r.settle()
			r.advance(1000 * time.Hour.Milliseconds())
			r.crash()
			r.settle()
			kept := r.store.Usage().Bodies
			release(r)
			r.settle()
			if left := r.store.Usage().Bodies; kept != 1 || left != 0 {
				t.Fatalf("%d letters were kept, and %d are left", kept, left)
			}
		})
	}
}

func TestAWildcardSubscriptionGetsNoGroupsRetries(t *testing.T) {
	r := newRig(t, 1, policy.Default())
	r.allow(r.DeclareGroup(r.address("topic://#::audit"), nil))
	for number, topic := range []string{"t", "%RETRY%g"} {
		r.Send(r.producer(r.connect("c"), "topic://"+topic), r.numbered(number, "red", 0))
	}
	if got := r.drain("topic://#::audit"); !slices.Equal(got, []int{0}) {
		t.Fatalf("the subscription got %v", got)
	}
}
