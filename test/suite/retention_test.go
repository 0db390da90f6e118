package suite

import (
	"testing"

	. "github.com/towline-mq/towline/test/harness"
)

func TestRetainedMessagesGiveWayToSendsOfAnySize(t *testing.T) {
	t.Parallel()
	s := Start(t, "limits.disk = '32MiB'\n"+Policy("history", "retain = '72h'"))
	peer := s.Connect()
	publisher := peer.Sender("topic://history")
	for range 60 {
		publisher.Send(Size(32 << 10).Messages(Labels("m", 32))...)
	}
	if used := s.DiskUse(); used < 16<<20 {
		t.Fatalf("the directory has only %d bytes, so little is retained", used)
	}
	// This needs most of the disk, and so far more than the margin that is kept free.
	peer.Sender("files").Send(Size(16 << 20).Message("file"))
	publisher.Send(Small.Message("after"))
}
