//go:build interop

package console

import (
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	. "github.com/towline-mq/towline/test/harness"
)

func TestTheKeyboardAloneFindsAndPurgesAQueue(t *testing.T) {
	t.Parallel()
	broker := Start(t, "[[queue]]\nname = 'emails'")
	broker.Connect().Sender("orders").Send(text("a"), text("b"))
	w := open(t, broker, "", "")
	w.lists(rowNames, "emails", "orders")
	w.shortcut("/")
	w.press("ord")
	w.lists(rowNames, "orders")
	w.tabTo("orders")
	w.press(kb.Enter)
	w.sees("h1:focus", "orders")

	w.tabTo("Purge")
	w.press(kb.Enter)
	w.sees(dialog+" :focus", "Cancel")
	w.press(kb.Escape)
	w.lists(dialog)
	Equal(t, "the focus after Escape", w.focused(), "Purge")

	w.tabTo("Message ")
	w.press(" ")
	w.lists(".message pre", "a")
	w.tabTo("Purge")
	w.press(kb.Enter)
	w.sees(dialog, "2 messages")
	w.tabTo("Delete 2 messages")
	w.expectComplaint("status of 404") // for the message that is open
	w.press(kb.Enter)
	w.sees("main", "No messages")
}

func TestRefreshingKeepsFocusAndTypedText(t *testing.T) {
	t.Parallel()
	broker := Start(t, "")
	peer := broker.Connect()
	orders := peer.Sender("orders")
	peer.Sender("emails").Send(text("a"))
	w := open(t, broker, "", "#/?sort=depth")
	w.lists(rowNames, "emails", "orders")
	w.tabTo("orders")
	orders.Send(text("a"), text("b"))
	w.lists(rowNames, "orders", "emails")
	Equal(t, "the focus after its row has moved", w.focused(), "orders")

	w.press(kb.Enter)
	w.fill("Filter", "region =")
	w.click("Send")
	w.fill("Body", "draft")
	w.press(kb.ArrowLeft)
	orders.Send(text("c"))
	w.lists(previews, "a", "b", "c")
	w.press("!")
	Equal(t, "the fields", call[[]string](w, `() => ["filter", "text"].map(name => document.getElementsByName(name)[0].value)`), []string{"region =", "draf!t"})
}

func TestThemeFollowsTheSystemUntilOneIsChosen(t *testing.T) {
	t.Parallel()
	w := open(t, Start(t, ""), "", "")
	prefer := func(scheme string) {
		features := []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}
		_, err := chromedp.Call(w.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: features})
		Check(t, err)
	}
	isDark := func() bool {
		return call[bool](w, `() => getComputedStyle(document.body).backgroundColor.match(/\d+/g).every(channel => channel < 64)`)
	}
	prefer("light")
	Equal(t, "darkness on a light system", isDark(), false)
	prefer("dark")
	Equal(t, "darkness on a dark system", isDark(), true)
	w.click("Theme: system")
	w.do(chromedp.Reload())
	w.sees(".sidebar", "Theme: light")
	Equal(t, "darkness once light is chosen", isDark(), false)
}

func TestEachPageFitsAPhoneAndNamesItsControls(t *testing.T) {
	t.Parallel()
	broker, long := Start(t, ""), strings.Repeat("long", 40)
	peer := broker.Connect()
	peer.Sender(long).Send(text(long), text(long, Property(long, long)))
	peer.Receiver(long).Next().Reject()
	peer.Receiver("topic://prices::billing")
	broker.AwaitDepth("DLQ", 1)
	w := open(t, broker, "", "")
	w.do(chromedp.EmulateViewport(360, 740))
	for fragment, title := range map[string]string{
		"#/": "Overview", "#/queues/" + long: long, "#/topics/prices": "prices", "#/dead-letters/DLQ": "Dead letters",
		"#/filter?filter=a%3D1": "Filter tester", "#/connections": "Connections", "#/routes": "Routes",
	} {
		w.visit(fragment)
		w.sees("h1", title)
		Equal(t, "the width of "+title, call[int](w, `() => document.documentElement.scrollWidth`), 360)
		Equal(t, "the nameless controls of "+title, call[[]string](w,
			`() => [...document.querySelectorAll("a, button, input, textarea")].filter(each => !(`+nameOf+`)(each)).map(each => each.outerHTML)`), []string{})
	}
}
