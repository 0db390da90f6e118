//go:build interop

package console

import (
	"net/url"
	"testing"

	"github.com/Azure/go-amqp"

	. "github.com/towline-mq/towline/test/harness"
)

// Were it ever parsed, it would make an element, run a script and ask for a file.
const markup = `"'><img class=planted src=/planted onerror=alert(1)></script>&amp;%2F/?`

func TestMarkupStaysText(t *testing.T) {
	t.Parallel()
	broker := Start(t, "")
	peer := Connect(t, broker.Address, &amqp.ConnOptions{ContainerID: markup})
	hostile := func() *amqp.Message { return text(markup, Property(markup, markup), Ordering(markup)) }
	address := "/queues/" + url.PathEscape(markup) // whose question mark starts no options
	peer.Sender(address).Send(hostile(), hostile())
	receiver := peer.Receiver(address)
	receiver.Next().Reject()
	receiver.Next()
	broker.AwaitDepth("DLQ", 1)

	w := open(t, broker, "", "")
	shows := func(selectors ...string) {
		t.Helper()
		for _, selector := range selectors {
			w.sees(selector, markup)
		}
		w.lists(".planted")
	}
	shows(rowNames)
	w.click(markup)
	w.click("Message")
	shows("h1", "title", previews, ".message pre", ".message dt", ".message dd code")
	w.sees(why, "<img class=planted")
	w.click("Delete")
	shows(dialog)
	w.click("Cancel")
	w.click("Consumers")
	shows("[aria-label=Consumers] th")
	w.click("Groups")
	shows("[aria-label=Groups] th")
	w.click("Connections")
	shows("[aria-label=Connections] th")
	w.click("Dead letters")
	shows("tbody td a", previews)
	w.visit("#/filter?" + url.Values{"filter": {"a = 'b'"}, "properties": {"a=" + markup}}.Encode())
	w.sees(".steps", "<img class=planted")
	shows()
}

func TestTheBrowserRefusesToParseMarkup(t *testing.T) {
	t.Parallel()
	w := open(t, Start(t, ""), "", "")
	w.expectComplaint("TrustedHTML")
	refusal := call[string](w, `() => { try { return document.body.innerHTML = "<b>parsed</b>" } catch (error) { return error.message } }`)
	Mentions(t, refusal, "TrustedHTML")
	w.sees("h1", "Overview")
}
