package recovery

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	. "github.com/towline-mq/towline/test/harness"
)

func TestATargetTakesTheNewMessagesOfAStoreThatWentBackInTime(t *testing.T) {
	t.Parallel()
	hub := Start(t, "[[queue]]\nname = 'orders'")
	site := Start(t, fmt.Sprintf("routing.targets = [%q]", hub.Address))
	receiver := hub.Connect().Receiver("orders")
	deliver := func(prefix string) {
		labels := Labels(prefix, 5)
		site.Connect().Sender("orders").Send(Small.Messages(labels)...)
		receiver.Consume(labels...)
		site.Stop()
	}
	deliver("before the copy")
	copied := filepath.Join(t.TempDir(), "data")
	Check(t, os.CopyFS(copied, os.DirFS(site.Data)))
	site.Start()
	deliver("after the copy")

	site.Data = copied
	site.Start()
	deliver("from the copy")
}
