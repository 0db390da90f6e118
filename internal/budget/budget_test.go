package budget

import (
	"math/rand/v2"
	"testing"
)

const testLimit = 128 << 20

// fill has holders take all the room that they are given, a step at a time.
func fill(b *Budget, kind Kind, holders []int64, step int64) {
	for took := true; took; {
		took = false
		for index := range holders {
			taken := min(b.Room(kind, holders[index]), step)
			holders[index] += taken
			b.Add(kind, taken)
			took = took || taken > 0
		}
	}
}

func TestAllKindsTogetherStayWithinTheLimitInAnyOrder(t *testing.T) {
	const holders = 20
	for seed := range uint64(50) {
		random, b := rand.New(rand.NewPCG(seed, 0)), New(testLimit)
		for _, number := range random.Perm(int(Kinds)) {
			if kind := Kind(number); kind >= firstHeld {
				fill(b, kind, make([]int64, holders), 64<<10)
			} else {
				b.Add(kind, max(b.Free(), 0)/(1+random.Int64N(3)))
			}
		}
		for b.Admits(0) {
			b.Add(Indexes, 4<<10)
		}
		total := 2 * b.Bodies
		for kind := range Kinds {
			total += b.Used(kind)
		}
		if total > testLimit+4<<10+holders*heldKinds*Allowance {
			t.Fatalf("with seed %d, %d bytes are taken", seed, total)
		}
	}
}

func TestNoHeldKindCanStopSendsOrAnotherKind(t *testing.T) {
	for kind := firstHeld; kind < Kinds; kind++ {
		b := New(testLimit)
		fill(b, kind, make([]int64, 100), 64<<10)
		if b.Free() < b.Capacity/2 {
			t.Errorf("%s leave %d bytes for sends", kind, b.Free())
		}
		b.Add(Indexes, b.Free())
		for other := firstHeld; other < Kinds; other++ {
			if b.Share(other) < b.Reserve {
				t.Errorf("with %s and indexes full, %s have %d bytes", kind, other, b.Share(other))
			}
		}
	}
}

func TestTheHoldersThatFillAShareWaitAndANewOneDoesNot(t *testing.T) {
	b, greedy := New(testLimit), make([]int64, 3)
	fill(b, Outgoing, greedy, 64<<10)
	if room := b.Room(Outgoing, 0); b.Room(Outgoing, greedy[0]) != 0 || room <= Allowance {
		t.Errorf("a new holder has room for %d bytes", room)
	}
	fill(b, Outgoing, make([]int64, 1000), 64<<10)
	if room := b.Room(Outgoing, 0); room != Allowance {
		t.Errorf("with the share spent, a new holder has room for %d bytes", room)
	}
}

func TestAnAccountChargesItsBudget(t *testing.T) {
	b := New(testLimit)
	first, second := b.Open(), b.Open()
	first.Add(Links, 300)
	second.Add(Links, 50)
	first.Add(Links, -100)
	if first.Held(Links) != 200 || b.Used(Links) != 250 {
		t.Errorf("the account has %d bytes, and the budget %d", first.Held(Links), b.Used(Links))
	}
}

func TestTheAllowancesOfVeryManyHoldersStopNoSends(t *testing.T) {
	b := New(testLimit)
	fill(b, Outgoing, make([]int64, 20_000), Allowance)
	if b.Used(Outgoing) < b.Capacity || b.Free() < b.Capacity/2 {
		t.Errorf("with %d bytes held, %d are free", b.Used(Outgoing), b.Free())
	}
}

func TestOnAFullBrokerASecondConsumerStillGetsABatch(t *testing.T) {
	const batch = 2000 * 64
	b := New(testLimit)
	b.Add(Indexes, b.Free())
	fill(b, Unsettled, make([]int64, 1), 4<<10)
	if room := b.Room(Unsettled, 0); room < batch {
		t.Errorf("it has room for %d bytes", room)
	}
}
