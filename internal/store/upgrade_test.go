package store

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/towline-mq/towline/internal/store/simdisk"
)

const formatPath = "data/" + formatName

// recordOfFormat2 has the first kind that format 1 lacks.
var recordOfFormat2 = []byte("\x14 a record that format 1 lacks")

func memberOptions(fs *simdisk.Disk) Options {
	options := smallOptions(fs)
	options.Member = true
	return options
}

// inFormat1 returns a single broker's directory as a kill leaves it, and the commands that it holds.
func inFormat1(t *testing.T) (*simdisk.Disk, []command) {
	fs := simdisk.New(1)
	r := mustLoad(t, memberOptions(fs))
	must(t, errors.Join(newWorkload(r, 1).run(120), r.settle()))
	expectFormat(t, fs, Format1)
	return fs.Kill(1), r.history
}

func formatOn(fs *simdisk.Disk) (format Format) {
	_, _ = fmt.Sscanf(string(fs.ReadFile(formatPath)), formatLine, &format)
	return format
}

func expectFormat(t *testing.T, fs *simdisk.Disk, want Format) {
	t.Helper()
	if got := formatOn(fs); got != want {
		t.Fatalf("the directory has format %d, want %d", got, want)
	}
}

// crashesDuring returns what a loss of power or a kill leaves before each change that work makes, and after the last.
func crashesDuring(fs *simdisk.Disk, work func()) (crashes []*simdisk.Disk) {
	crash := func() {
		for range 4 {
			crashes = append(crashes, fs.Crash(uint64(len(crashes))))
		}
		crashes = append(crashes, fs.Kill(uint64(len(crashes))))
	}
	fs.SetHook(func(operation simdisk.Operation) error {
		if operation.Changes() {
			crash()
		}
		return nil
	})
	work()
	fs.SetHook(nil)
	crash()
	return crashes
}

// expectBothFormats requires that the crashes span the upgrade, and that none has a record ahead of its format.
func expectBothFormats(t *testing.T, crashes []*simdisk.Disk) {
	t.Helper()
	seen := map[Format]int{}
	for at, fs := range crashes {
		seen[formatOn(fs)]++
		hasRecord := func(path string) bool { return bytes.Contains(fs.ReadFile(path), recordOfFormat2) }
		if formatOn(fs) != Format2 && slices.ContainsFunc(fs.Paths(), hasRecord) {
			t.Fatalf("crash %d left a record of format 2 in a directory of format %d", at, formatOn(fs))
		}
	}
	if len(seen) != 2 || seen[Format1] == 0 || seen[Format2] == 0 {
		t.Fatalf("the crashes left these formats: %v", seen)
	}
}

func TestANewDirectoryHasTheNewestFormatUnlessItIsAMembers(t *testing.T) {
	single, member := simdisk.New(1), simdisk.New(1)
	must(t, mustLoad(t, smallOptions(single)).Allows(NewestFormat))
	expectFormat(t, single, NewestFormat)
	mustLoad(t, memberOptions(member))
	expectFormat(t, member, Format1)
}

func TestACrashAtAnyWriteOfAnUpgradeLosesNothing(t *testing.T) {
	fs, history := inFormat1(t)
	crashes := crashesDuring(fs, func() { mustLoad(t, smallOptions(fs)) })
	expectBothFormats(t, crashes)
	for at, crashed := range crashes {
		if _, err := recoverFrom(crashed, history, uint64(len(history))); err != nil {
			t.Fatalf("crash %d: %v", at, err)
		}
		expectFormat(t, crashed.Crash(0), Format2)
		if slices.Contains(crashed.Paths(), formatPath+temporarySuffix) {
			t.Fatalf("crash %d left a temporary file for good", at)
		}
	}
}

// eagerMachine appends a record of format 2 as soon as it may.
type eagerMachine struct {
	indifferent
	store    *Store
	appended bool
}

func (m *eagerMachine) Applied() {
	if !m.appended && m.store.Allows(Format2) == nil {
		m.appended = true
		m.store.Append(recordOfFormat2, true)
	}
}

func TestTheFormatIsDurableBeforeItsFirstRecord(t *testing.T) {
	fs, _ := inFormat1(t)
	s, err := Open(smallOptions(fs))
	must(t, err)
	crashes := crashesDuring(fs, func() {
		must(t, s.Load(&eagerMachine{store: s}))
		_, err := s.Flush()
		must(t, err)
	})
	expectBothFormats(t, crashes)
	if s.Applied() != 1 {
		t.Fatalf("%d records were applied", s.Applied())
	}
}

func TestAFailedUpgradeLeavesTheDirectoryWhole(t *testing.T) {
	fs, history := inFormat1(t)
	fs.SetHook(func(operation simdisk.Operation) error {
		if operation.Kind == simdisk.Write {
			return syscall.EIO
		}
		return nil
	})
	if _, err := load(smallOptions(fs)); err == nil || !strings.Contains(err.Error(), "upgrading data from format 1 to 2") {
		t.Fatal(err)
	}
	expectFormat(t, fs, Format1)
	_, err := recoverFrom(fs.Crash(1), history, uint64(len(history)))
	must(t, err)
}

func TestAFullVolumeIsUpgradedFromTheReserve(t *testing.T) {
	fs, history := inFormat1(t)
	fs.SetCapacity(fs.Used())
	_, err := recoverFrom(fs, history, uint64(len(history)))
	must(t, err)
	expectFormat(t, fs, Format2)
}

func TestADamagedDirectoryIsNotUpgraded(t *testing.T) {
	fs, _ := inFormat1(t)
	fs.FlipBit("data/"+checkpointName, 100)
	_ = refuses(t, fs, "damaged")
}

func TestANewerFormatIsRefusedAsSuch(t *testing.T) {
	const want = "written in format 3 by a newer Towline; this one reads formats up to 2"
	fs, _ := inFormat1(t)
	fs.WriteFile(formatPath, identity{}.encode(NewestFormat+1))
	opening := refuses(t, fs, want)
	_, examining := Examine(t.Context(), smallOptions(fs))
	_, restoring := Restore(smallOptions(fs), strings.NewReader(backupLine(NewestFormat+1)+"12345678"))
	for _, err := range []error{opening, examining, restoring} {
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "damaged") {
			t.Errorf("got %v", err)
		}
	}
}

func TestABackupHasItsStoresFormatAndRestoresToTheNewest(t *testing.T) {
	for format, options := range map[Format]func(*simdisk.Disk) Options{Format1: memberOptions, Format2: smallOptions} {
		fs, history := inFormat1(t)
		backup := mustLoad(t, options(fs)).backUp(t)
		if !bytes.HasPrefix(backup, []byte(backupLine(format))) {
			t.Fatalf("the backup of format %d starts with %.30q", format, backup)
		}
		target := simdisk.New(2)
		_, err := Restore(smallOptions(target), bytes.NewReader(backup))
		must(t, err)
		expectFormat(t, target, NewestFormat)
		_, err = recoverFrom(target, history, uint64(len(history)))
		must(t, err)

		copy(backup, backupLine(Format1+Format2-format))
		if err := CheckBackup(bytes.NewReader(backup)); !errors.Is(err, ErrDamaged) {
			t.Errorf("format %d passes for the other: %v", format, err)
		}
	}
}

func loadMember(t *testing.T, fs *simdisk.Disk) *Store {
	t.Helper()
	s, err := Open(memberOptions(fs))
	must(t, err)
	must(t, s.Load(indifferent{}))
	return s
}

// memberInFormat1 returns a loaded member that has applied entry 1.
func memberInFormat1(t *testing.T) (*simdisk.Disk, *Store) {
	fs := simdisk.New(1)
	founder := loadMember(t, fs)
	must(t, errors.Join(founder.Found(1, "a", []byte("{}")), founder.Close()))
	return fs, loadMember(t, fs)
}

func TestAMemberUpgradesBeforeItWritesTheEntriesThatFollow(t *testing.T) {
	fs, s := memberInFormat1(t)
	record := entry{data: recordOfFormat2}
	payload := make([]byte, record.size())
	record.encode(payload)
	s.Replica().Upgrade(Format2)
	s.Replica().Append(1, 2, 1, false, payload)
	crashes := crashesDuring(fs, func() { must(t, s.Replica().Write()) })
	expectBothFormats(t, crashes)
	var last uint64
	for _, crashed := range crashes {
		before := formatOn(crashed)
		last = loadMember(t, crashed).Replica().Last()
		expectFormat(t, crashed, before)
	}
	if last != 2 {
		t.Fatalf("after the write, the log ends at %d", last)
	}
}

func TestASnapshotRaisesTheFormatBeforeItIsInstalled(t *testing.T) {
	snapshot := sealBackup(append([]byte{itemSnapshot}, recordOfFormat2...), Format2)
	fs, s := memberInFormat1(t)
	must(t, s.Close())
	s, err := Open(memberOptions(fs))
	must(t, err)
	crashes := crashesDuring(fs, func() {
		must(t, s.Install(Membership{ID: 1, Name: "a", Term: 2, Applied: 9, AppliedTerm: 2}, bytes.NewReader(snapshot)))
	})
	expectBothFormats(t, crashes)
	var applied uint64
	for at, crashed := range crashes {
		applied = loadMember(t, crashed).Replica().Applied
		if applied != 1 && applied != 9 {
			t.Fatalf("crash %d left entry %d applied", at, applied)
		}
	}
	if applied != 9 {
		t.Fatal("the snapshot was not installed")
	}
}

func TestAMemberAppendsOnlyRecordsOfTheFormatInForce(t *testing.T) {
	_, s := memberInFormat1(t)
	log := s.Replica()
	log.Lead()
	log.HoldFormat([]string{"b", "c"})
	log.Upgrade(Format2)
	if err := s.Allows(Format2); !errors.Is(err, ErrFormat) || !strings.Contains(err.Error(), `"b" and "c"`) {
		t.Fatalf("the gate gave %v", err)
	}
	s.Append([]byte{lastKindOfFormat1}, true)
	must(t, errors.Join(s.Allows(Format1), log.Err()))
	unflushed := s.Unflushed()
	s.Append(recordOfFormat2, true)
	if s.Unflushed() != unflushed || !errors.Is(log.Write(), ErrFormat) {
		t.Fatalf("the journal grew from %d to %d bytes, and the store's error is %v", unflushed, s.Unflushed(), log.Err())
	}

	_, s = memberInFormat1(t)
	log = s.Replica()
	log.Lead()
	log.Upgrade(Format2)
	log.Enable(Format2)
	s.Append(recordOfFormat2, true)
	must(t, errors.Join(s.Allows(Format2), log.Err()))
	if log.Unproposed() != 1 {
		t.Fatal("the record was not appended")
	}
}

// FuzzFormatFile requires that only a file which this release would write is taken.
func FuzzFormatFile(f *testing.F) {
	for format := range NewestFormat + 2 {
		f.Add(identity{1}.encode(format))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		fs := simdisk.New(1)
		fs.WriteFile(formatPath, text)
		s, err := Open(smallOptions(fs))
		if err != nil {
			if errors.Is(err, ErrDamaged) == strings.Contains(err.Error(), "by a newer Towline") {
				t.Fatal(err)
			}
			return
		}
		if s.Format() < Format1 || s.Format() > NewestFormat || !bytes.Equal(text, s.identity.encode(s.Format())) {
			t.Fatalf("%q passes for format %d", text, s.Format())
		}
	})
}
