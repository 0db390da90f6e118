package cluster

import (
	"errors"
	"testing"

	"github.com/towline-mq/towline/internal/store"
)

func TestMembersAgreeIfEachReadsTheOthersFormat(t *testing.T) {
	const refusal = `the member "a" has data of format 2, and the release of "b" reads only format 1: upgrade "b"`
	for name, each := range map[string]struct {
		a, b formats
		want error
	}{
		"before the upgrade, with a silent member": {formats{Format: 1, Reads: 2}, formats{}, nil},
		"during the upgrade":                       {formats{Format: 2, Reads: 2}, formats{Format: 1, Reads: 2}, nil},
		"with a later release":                     {formats{Format: 2, Reads: 2}, formats{Format: 2, Reads: 3}, nil},
		"after the upgrade, with a silent member":  {formats{Format: 2, Reads: 2}, formats{}, mismatch(refusal)},
	} {
		a, b := &greeting{Name: "a", formats: each.a}, &greeting{Name: "b", formats: each.b}
		for _, got := range []error{disagreement(a, b), disagreement(b, a)} {
			if !errors.Is(got, each.want) {
				t.Errorf("%s: got %v", name, got)
			}
		}
	}
}

func TestAnUpgradeEndsTheMessagesToAnOlderMember(t *testing.T) {
	member := &Member{name: "a"}
	writer := &messageWriter{peer: &peer{session: &session{Member: member}}, theirs: &greeting{Name: "b"}}
	member.noteFormat(store.Format2)
	// The writer has no wire, so a write would panic.
	if _, refused := errors.AsType[mismatch](writer.write(heartbeatWithNotice())); !refused {
		t.Fatal("the message was not refused")
	}
}

func TestAClusterIsFoundedInTheFormatThatAllRead(t *testing.T) {
	later, silent := &greeting{formats: formats{Reads: store.NewestFormat + 1}}, new(greeting)
	if got := foundingFormat([]*greeting{later}); got != store.NewestFormat {
		t.Errorf("with a later release: got %d", got)
	}
	if got := foundingFormat([]*greeting{later, silent}); got != store.Format1 {
		t.Errorf("with a silent member: got %d", got)
	}
}
