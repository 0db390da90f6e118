package record_test

import (
	"encoding/binary"
	"encoding/hex"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/queue"
	"github.com/towline-mq/towline/internal/record"
	"github.com/towline-mq/towline/internal/topology"
)

type layout interface{ Append([]byte) []byte }

// seen is a publication in a KindSeen record.
type seen struct{ record.Publication }

func (s *seen) Append(buffer []byte) []byte { return s.AppendSeen(buffer) }

// decode returns nil for an unknown kind.
func decode(data []byte) (layout, error) {
	read := map[record.Kind]layout{
		record.KindStart: new(record.Start), record.KindStop: new(record.Stop), record.KindCreate: new(record.Create),
		record.KindDelete: new(record.Delete), record.KindAmend: new(record.Amend), record.KindPublish: new(record.Publication),
		record.KindStage: new(record.Stage), record.KindCommit: new(record.Commit), record.KindDiscard: new(record.Discard),
		record.KindRemove: new(record.Removal), record.KindMark: new(record.Marks), record.KindUnmark: new(record.Marks),
		record.KindAttempts: new(record.Attempts), record.KindMove: new(record.Move), record.KindTransfer: new(record.Transfer),
		record.KindPause: new(record.Pause), record.KindAdvert: new(record.Advert), record.KindForward: new(record.Forward),
		record.KindFork: new(record.Fork), record.KindSeen: new(seen), record.KindMerge: new(record.Merge),
		record.KindPrepare: new(record.Prepare), record.KindDecide: new(record.Decide), record.KindForget: new(record.Forget),
		record.KindReceiver: new(record.Receiver),
		record.KindFire:     new(record.Fire), record.KindTrim: new(record.Trim), record.KindCursors: new(record.Cursors), record.KindSetAside: new(record.SetAside),
		record.KindRewind: new(record.Rewind), record.KindAbandon: new(record.Abandon), record.KindInclusion: new(record.Inclusion),
	}[record.KindOf(data)]
	switch into := read.(type) {
	case interface{ Decode([]byte) error }:
		return read, into.Decode(data)
	case interface {
		Decode([]byte, record.Trails) error
	}:
		return read, into.Decode(data, nil)
	default:
		return read, nil
	}
}

func spansOf(numbers ...uint64) (spans record.Spans) {
	for _, each := range numbers {
		spans.Add(each)
	}
	return spans
}

var (
	trail = record.Seal(topology.Trail{Host: topology.BrokerID{1}, Path: []topology.BrokerID{{2}}, Names: []string{"a"}, After: 3, Waiters: []topology.BrokerID{{4}}})
	// trailHex is the trail as a text.
	trailHex = "35 " + idHex("01") + " 01 " + idHex("02") + " 0161 03 01 " + idHex("04")

	attempts = queue.Attempts{Deliveries: 1, Failures: 2, Releases: 3, Losses: 4, Due: 5, Held: true}
	remarks  = &queue.Remarks{Annotations: []byte("a"), Rejection: queue.Rejection{Condition: "c", Description: "d"}}
	plain    = queue.Message{Position: 9, Arrived: 2000, Size: 3, Priority: 4, Durable: true}
	full     = queue.Message{
		Position: 9, Arrived: 2000, Size: 3, Priority: 9, Marked: true, ClosesGroup: true, Expires: 7, Group: []byte("g"), Ordering: []byte("o"),
		Attempts: attempts, Origin: &queue.Origin{Address: "t", Queue: "q", Reason: queue.Rejected, Time: 6, Rejection: remarks.Rejection},
	}
)

func idHex(first string) string { return first + strings.Repeat("00", 15) }

// samples has each record with its bytes. Those are the disk format, so no change may alter them.
var samples = []struct {
	record layout
	hex    string
	// optional counts the bytes at the end that a record may lack.
	optional int
}{
	{&record.Start{FirstID: 300}, "01 ac02", 0},
	{&record.Stop{}, "02", 0},
	{&record.Create{Definition: record.Definition{ID: 1, Kind: broker.Outbox, Name: "n", Topic: "t", Paused: true, Carries: broker.Topic, Target: "r"}}, "03 01 05 016e 0174 00 00 00 01 02 0172", 0},
	{
		&record.Create{Definition: record.Definition{
			ID: 1, Kind: broker.Subscription, Name: "n", Selector: "s", Shared: true, NoLocalID: "c",
			Traits: record.Traits{Standing: record.Guessed, ByOperator: true, Requested: "r", RequestKnown: true},
		}},
		"03 01 03 016e 00 0173 01 0163 00 00 00  02 01 0172 01", 5,
	},
	{&record.Delete{Destination: 7}, "04 07", 0},
	{&record.Amend{Destination: 7, IsSubscription: true, Selector: "s"}, "05 07 0173", 0},
	{&record.Amend{Destination: 7, HasTraits: true, Traits: record.Traits{Standing: record.Unclaimed}}, "05 00 00  07 01 00 00 00", 5},
	{&record.Publication{Message: plain, Entries: []record.Entry{{Queue: 1}, {Queue: 2, Marked: true}}}, "06 04 09 02 03 01  00  02 02 05  00", 0},
	{
		&record.Publication{Message: full, Claim: record.KeyClaim{Owner: 1, Window: 2, Key: record.DuplicateKey{3}}},
		"06 f90f 09 02 03 07 0167 016f 010203040501 0174 0171 03 06 0164 0163 00  01 02 10" + idHex("03") + " 00 00", 0,
	},
	{
		&record.Publication{
			Message: queue.Message{Position: 9, LastValue: queue.LastValue{Key: queue.LastValueKey{3}, From: 4, Scheduled: true}},
			Entries: []record.Entry{{Queue: 1}, {Queue: 2}}, LastValueKeys: []queue.LastValueKey{{3}, {5}},
		},
		"06 8010 09 00 00 10" + idHex("03") + " 04 01  00 00  02 02 04  01 00 10" + idHex("05") + " 00", 0,
	},
	{&record.Stage{Transaction: 5, Index: 6, Publication: record.Publication{Message: plain}}, "07 05 06  04 09 02 03 01 00 00 00", 0},
	{&record.Commit{Transaction: 5, FirstPosition: 6, Time: 7, Sends: 8, Repeats: spansOf(0, 1), Marked: spansOf(3)}, "08 05 06 07 08  02 00 00  01 06 00", 0},
	{&record.Commit{Transaction: 5, Removals: []record.Removal{{Queue: 1, Positions: spansOf(2)}}}, "08 05 00 00 00 00 00  01 00 01 04 00", 5},
	{&record.Discard{Transaction: 5}, "09 05", 0},
	{&record.Removal{Queue: 1, Reason: queue.Purged, Positions: spansOf(10, 11, 12, 4)}, "0a 01 05  03 14  01 0f  00", 0},
	{&record.Marks{Queue: 1, Positions: spansOf(2)}, "0b 01 00 01 04 00", 0},
	{&record.Marks{Queue: 1, Final: true, Positions: spansOf(2)}, "0b 01 01 01 04 00", 0},
	{&record.Marks{Queue: 1, Clear: true, Positions: spansOf(2)}, "0c 01 00 01 04 00", 0},
	{&record.Attempts{Queue: 1, Position: 2, Attempts: attempts}, "0d 01 02 010203040501", 0},
	{&record.Attempts{Queue: 1, Position: 2, Attempts: queue.Attempts{Remarks: remarks}}, "0d 01 02 000000000000  0161 0163 0164", 6},
	{&record.Move{From: 1, Position: 2, To: 3, NewPosition: 4, Cause: queue.Origin{Reason: queue.Unroutable, Time: 5, Detail: "d", Path: "p"}}, "0e 01 02 03 04 09 05 0164 0170", 0},
	{
		&record.Transfer{From: 1, Position: 2, Reason: queue.Moved, To: 3, Hop: record.Hop{Trail: trail, Number: 4, Due: 5, Expires: 6}, Message: queue.Message{Position: 7}},
		"0f 01 02 0a 03  04 05 06 " + trailHex + " 00 07 00 00", 0,
	},
	{&record.Pause{Queue: 1, Paused: true}, "10 01 01", 0},
	{&record.Advert{Target: "t", Nodes: []byte("n")}, "11 0174 016e", 0},
	{&record.Forward{From: 1, FirstPosition: 2, FirstNumber: 3, Branches: []record.Branch{{Lane: 4, Trail: trail}}, Positions: spansOf(5)}, "12 01 02 03 01 04 " + trailHex + " 01 0a 00", 0},
	{
		&seen{record.Publication{RoutedKind: broker.Queue, RoutedName: []byte("q"), Hop: record.Hop{Trail: trail, Number: 1}}},
		"13 00 00 00 00 00 00 00  01 0171 01 00 00 " + trailHex, 0,
	},
	{&record.Trim{Log: 1, Cause: record.GaveWay, Boundaries: []uint64{0, 9}}, "1b 01 02 02 00 09", 0},
	{&record.Cursors{Group: 1, Moved: []record.Cursor{{Partition: 2, State: record.CursorReset, Boundary: 9}}}, "1c 01 01 02 03 09", 0},
	{&record.SetAside{Move: record.Move{From: 1, Position: 2, To: 3, NewPosition: 4, Cause: queue.Origin{Reason: queue.Rejected, Time: 5}}}, "1d 01 02 03 04 03 05 00 00", 0},
	{
		&record.Publication{Message: queue.Message{Position: 9, Arrived: 2007, Size: 3, Retained: true, Partition: 5}, Entries: []record.Entry{{Queue: 1}}},
		"06 8020 09 02 03 07 05  00 00 01 02 00", 0,
	},
	{&record.Fire{Timetable: 1, Position: 2, Fired: 3}, "1a 01 02 00 03 00", 0},
	{
		&record.Fire{Timetable: 1, Position: 2, Next: 4, Fired: 3, Sends: true, SharesBlob: true, Copy: record.Publication{Message: plain, Entries: []record.Entry{{Queue: 1}}}},
		"1a 01 02 04 03 01 01  04 09 02 03 01 00 01 02 00", 0,
	},
	{
		&record.Publication{Message: plain, Audit: record.Audit{Sequence: 7, Producer: broker.ProducerID{1}, Forgotten: []broker.ProducerID{{2}}}},
		"06 04 09 02 03 01 00 00 00  01 07 " + idHex("01") + " 01 " + idHex("02"), 35,
	},
	{&record.Fork{Shares: []record.Share{{Position: 9, Record: []byte{6, 1}}, {Position: 10, Record: []byte{7}}}}, "21 02  09 02 0601  0a 01 07", 0},
	{&record.Rewind{Queue: 1, Steps: 2, Through: 3, FirstPosition: 4}, "20 01 02 03 04", 0},
	{&record.Abandon{Queue: 1}, "22 01", 0},
	{
		&record.Inclusion{Transaction: 1, Queue: 2, Sends: []record.IncludedSend{{Index: 3, Key: queue.LastValueKey{4}}}},
		"1e 01 02  03 01 10 " + idHex("04"), 19,
	},
	{&record.Move{From: 1, Position: 2, To: 3, NewPosition: 4, Displacement: 6}, "0e 01 02 03 04 00 00 00 00  06", 1},
	{&record.Transfer{Message: queue.Message{Position: 7, Displacement: 2, Superseded: true, Sender: 3}}, "0f 00 00 00 00  00 00 00 00  80c003 07 00 00 02 03", 0},
	{&record.Merge{Origin: topology.BrokerID{1}, Kind: broker.Topic, Name: "t"}, "14 " + idHex("01") + " 02 0174", 0},
	{
		&record.Prepare{Transaction: 5, Name: "n", Owner: "o", Time: 6, Sends: 7, Half: record.Half{Topic: "t", CheckAfter: 8}, Removals: []record.Removal{{Queue: 1, Positions: spansOf(2)}}},
		"15 05 016e 016f 06 07 0174 08  01 00 01 04 00", 5,
	},
	{
		&record.Decide{Decision: record.Decision{Name: record.DuplicateKey{1}, Owner: 2, Outcome: record.HeuristicCommit}, Window: 4, Commit: record.Commit{Transaction: 5}},
		"16 10" + idHex("01") + " 02 03  04  05 00 00 00 00 00", 0,
	},
	{
		&record.Forget{Decision: record.Decision{Name: record.DuplicateKey{1}, Owner: 2, Outcome: record.HeuristicCommit}, Window: 4},
		"17 10" + idHex("01") + " 02 03  04", 0,
	},
	{&record.Receiver{Name: record.DuplicateKey{1}}, "18 10" + idHex("01"), 0},
}

func TestEachRecordHasItsBytesAndReadsBack(t *testing.T) {
	kinds := map[record.Kind]bool{}
	for _, each := range samples {
		data := each.record.Append(nil)
		kinds[record.KindOf(data)] = true
		if got, want := hex.EncodeToString(data), strings.ReplaceAll(each.hex, " ", ""); got != want {
			t.Errorf("%+v is\n%s, want\n%s", each.record, got, want)
		}
		if read, err := decode(data); err != nil || !reflect.DeepEqual(read, each.record) {
			t.Errorf("%+v reads back as %+v, %v", each.record, read, err)
		}
	}
	for kind := range record.LastKind + 1 {
		known, _ := decode([]byte{byte(kind)})
		if !kinds[kind] && (known != nil || kind == record.LastKind) {
			t.Errorf("there is no sample of the kind %d", kind)
		}
	}
}

func TestARecordThatIsCutShortIsAnError(t *testing.T) {
	for _, each := range samples {
		data := each.record.Append(nil)
		for length := 1; length < len(data); length++ {
			whole := length == len(data)-each.optional
			if _, err := decode(data[:length]); (err == nil) != whole {
				t.Errorf("the first %d bytes of %x give the error %v", length, data, err)
			}
		}
	}
}

func TestValuesThatNoReleaseWritesAreErrors(t *testing.T) {
	for name, text := range map[string]string{
		"an unknown flag":      "06 808040 09 02 03 01 00 00 00",
		"a priority above 9":   "06 0a 09 02 03 01 00 00 00",
		"an unknown reason":    "0a 01 7f 00",
		"a trail with no path": "12 01 02 03 01 04 13" + idHex("01") + "00 00 00  00",
	} {
		data, _ := hex.DecodeString(strings.ReplaceAll(text, " ", ""))
		if _, err := decode(data); err == nil || err.Error() == record.ErrShort.Error() {
			t.Errorf("%s gives the error %v", name, err)
		}
	}
}

func TestDecodingAgainLeavesNothingOfTheLastRecordAndAllocatesNothing(t *testing.T) {
	routed := record.Publication{
		Message: plain, Claim: record.KeyClaim{Owner: 1, Window: 1}, Entries: make([]record.Entry, 3),
		RoutedKind: broker.Topic, RoutedName: []byte("t"), Hop: record.Hop{Trail: trail, Number: 1},
	}
	local := record.Publication{Message: plain, Entries: []record.Entry{{Queue: 1}}}
	long := record.Commit{Repeats: spansOf(1), Removals: []record.Removal{{Positions: spansOf(1, 3)}, {Positions: spansOf(5)}}}
	short := record.Commit{Repeats: record.Spans{}, Removals: []record.Removal{{Queue: 2, Positions: spansOf(7)}}}
	data := [][]byte{routed.Append(nil), local.Append(nil), long.Append(nil), short.Append(nil)}

	var publication record.Publication
	var commit record.Commit
	known := record.Trails{}
	allocations := testing.AllocsPerRun(10, func() {
		for _, err := range [...]error{publication.Decode(data[0], known), publication.Decode(data[1], known), commit.Decode(data[2]), commit.Decode(data[3])} {
			if err != nil {
				t.Fatal(err)
			}
		}
	})
	if allocations > 0 || !reflect.DeepEqual(publication, local) || !reflect.DeepEqual(commit, short) {
		t.Errorf("%v allocations, and the results %+v and %+v", allocations, publication, commit)
	}
}

func TestSpansKeepAnyNumbersInTheirOrder(t *testing.T) {
	numbers := []uint64{5, 6, 7, 7, 3, 4, math.MaxUint64 - 1, math.MaxUint64, 1}
	var read record.Removal
	if err := read.Decode((&record.Removal{Positions: spansOf(numbers...)}).Append(nil)); err != nil {
		t.Fatal(err)
	}
	if got := slices.Collect(read.Positions.All); len(read.Positions) != 5 || !slices.Equal(got, numbers) {
		t.Errorf("got %v in the spans %v", got, read.Positions)
	}
	for number := range uint64(10) {
		if got := spansOf(2, 3, 7).Contains(number); got != (number == 2 || number == 3 || number == 7) {
			t.Errorf("Contains(%d) is %v", number, got)
		}
	}
}

func TestStagedSendsGiveBackEachIndexAndPublication(t *testing.T) {
	var staged record.StagedSends
	want := []record.Stage{
		{Transaction: 1 << 40, Index: 0, Publication: record.Publication{Message: full}},
		{Transaction: 1 << 40, Index: 200, Publication: record.Publication{Message: plain}},
	}
	for _, each := range want {
		staged = staged.With(each.Append(nil))
	}
	var got []record.Stage
	var publication record.Publication
	staged.Each(&publication, func(index uint64) {
		got = append(got, record.Stage{Transaction: 1 << 40, Index: index, Publication: publication})
	})
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
}

func TestNumbersAreVarintsOfUpTo64Bits(t *testing.T) {
	var read record.Start
	for bits := range 65 {
		number := uint64(1)<<bits - 1
		if err := read.Decode(binary.AppendUvarint([]byte{1}, number)); err != nil || read.FirstID != number {
			t.Errorf("%d reads as %d, %v", number, read.FirstID, err)
		}
	}
	for _, last := range []string{"02", "8100"} {
		data, _ := hex.DecodeString("01" + strings.Repeat("ff", 9) + last)
		if err := read.Decode(data); err == nil {
			t.Errorf("%x reads as %d", data, read.FirstID)
		}
	}
}

func TestAQueuesOptionsFollowItsTraits(t *testing.T) {
	amend := &record.Amend{Destination: 7, HasTraits: true, Traits: record.Traits{Options: broker.QueueOptions{LastValueKey: "k", Exclusive: true}}}
	data := amend.Append(nil)
	if got := hex.EncodeToString(data); got != "0500000700000000"+"016b01" {
		t.Errorf("the record is %s", got)
	}
	if read, err := decode(data); err != nil || !reflect.DeepEqual(read, amend) {
		t.Errorf("it reads back as %+v, %v", read, err)
	}
}
