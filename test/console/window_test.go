//go:build interop

package console

import (
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/Azure/go-amqp"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	. "github.com/towline-mq/towline/test/harness"
)

// window is a user at the console. At the end of a test the page must have
// logged nothing unexpected, and have asked no host but its broker.
type window struct {
	t    *testing.T
	ctx  context.Context
	host string

	lock       sync.Mutex
	complaints []string
	expected   []string
	permitted  []string
	requests   []string
}

// open follows a deep link. user is empty, or "name:password@".
func open(t *testing.T, broker *Broker, user, fragment string) *window {
	t.Helper()
	w := &window{t: t, host: broker.HTTPAddress}
	ctx, closeWindow := chromedp.NewContext(browser, chromedp.WithNewWindow(true), chromedp.WithListener(w.note))
	w.ctx = ctx
	t.Cleanup(func() {
		closeWindow()
		w.judge()
	})
	Check(t, chromedp.Do(ctx))
	_, err := chromedp.Call(ctx, emulation.SetFocusEmulationEnabled, emulation.SetFocusEmulationEnabledParams{Enabled: true})
	Check(t, err)
	w.do(chromedp.Navigate("http://" + user + w.host + "/" + fragment))
	return w
}

func (w *window) note(event any) {
	w.lock.Lock()
	defer w.lock.Unlock()
	switch event := event.(type) {
	case *network.EventRequestWillBeSent:
		w.requests = append(w.requests, event.Request.URL)
	case *log.EventEntryAdded:
		w.complaints = append(w.complaints, event.Entry.Text+" "+event.Entry.URL)
	case *runtime.EventExceptionThrown:
		details, _ := json.Marshal(event.ExceptionDetails)
		w.complaints = append(w.complaints, string(details))
	case *runtime.EventConsoleAPICalled:
		arguments, _ := json.Marshal(event.Args)
		w.complaints = append(w.complaints, string(arguments))
	}
}

func (w *window) judge() {
	w.lock.Lock()
	defer w.lock.Unlock()
	for _, text := range w.expected {
		before := len(w.complaints)
		if w.complaints = slices.DeleteFunc(w.complaints, func(each string) bool { return strings.Contains(each, text) }); len(w.complaints) == before {
			w.t.Errorf("the browser never logged %q", text)
		}
	}
	for _, complaint := range w.complaints {
		if !slices.ContainsFunc(w.permitted, func(text string) bool { return strings.Contains(complaint, text) }) {
			w.t.Errorf("the browser logged: %s", complaint)
		}
	}
	if len(w.requests) == 0 {
		w.t.Error("no request was recorded")
	}
	for _, request := range w.requests {
		if address, err := url.Parse(request); err != nil || address.Host != w.host {
			w.t.Errorf("the page asked for %s", request)
		}
	}
}

// expectComplaint requires and permits log entries with this text. Chromium logs each refused request.
func (w *window) expectComplaint(text string) { w.expected = append(w.expected, text) }

// permitComplaint is for a refresh that may come just as its subject goes.
func (w *window) permitComplaint(text string) { w.permitted = append(w.permitted, text) }

func (w *window) do(steps ...chromedp.Action[chromedp.Void]) {
	w.t.Helper()
	ctx, cancel := context.WithTimeout(w.ctx, Patience)
	defer cancel()
	Check(w.t, chromedp.Do(ctx, steps...))
}

// call runs a JavaScript function in the page.
func call[T any](w *window, function string, arguments ...any) T {
	w.t.Helper()
	encoded, err := json.Marshal(append([]any{}, arguments...))
	Check(w.t, err)
	ctx, cancel := context.WithTimeout(w.ctx, Patience)
	defer cancel()
	result, err := chromedp.Run(ctx, chromedp.Evaluate[T](fmt.Sprintf("(%s)(...%s)", function, encoded)))
	Check(w.t, err)
	return result
}

func (w *window) visit(fragment string) {
	w.t.Helper()
	call[string](w, `fragment => location.hash = fragment`, fragment)
}

// texts returns the text of each element that a selector finds.
func (w *window) texts(selector string) []string {
	w.t.Helper()
	return call[[]string](w, `selector => [...document.querySelectorAll(selector)].map(each => each.textContent.trim())`, selector)
}

// sees waits until the elements that a selector finds have each of the words.
func (w *window) sees(selector string, words ...string) {
	w.t.Helper()
	Eventually(w.t, func() error {
		text := strings.Join(w.texts(selector), "\n")
		for _, word := range words {
			if !strings.Contains(text, word) {
				return fmt.Errorf("%s lacks %q in %q; the page has %q", selector, word, text, w.texts("main, dialog, #notices"))
			}
		}
		return nil
	})
}

// lists waits until a selector finds exactly these texts.
func (w *window) lists(selector string, want ...string) {
	w.t.Helper()
	Eventually(w.t, func() error {
		if got := w.texts(selector); !slices.Equal(got, want) {
			return fmt.Errorf("%s has %q, want %q", selector, got, want)
		}
		return nil
	})
}

// nameOf gives a control's name, as a screen reader would say it.
const nameOf = `each => (each.ariaLabel ?? each.labels?.[0]?.firstChild.textContent ?? each.textContent).trim()`

// click presses the control with this name, or else the first whose name starts so. An open dialog hides the rest.
func (w *window) click(name string) {
	w.t.Helper()
	w.clickAmong("a, button, input, textarea, summary", name)
}

func (w *window) clickAmong(selector, name string) {
	w.t.Helper()
	Eventually(w.t, func() error {
		point := call[[]float64](w, `(selector, name) => {
			const nameOf = `+nameOf+`;
			const controls = [...(document.querySelector("dialog[open]") ?? document).querySelectorAll(selector)];
			const found = controls.find(each => nameOf(each) === name) ?? controls.find(each => nameOf(each).startsWith(name + " "));
			found?.scrollIntoView({block: "center"});
			const box = found?.getClientRects()[0];
			const point = box && [box.x + box.width / 2, box.y + box.height / 2];
			// A refresh may move the control before the click comes, which then must hit no other.
			window.hit = false;
			removeEventListener("click", window.aim, true);
			window.aim = event => {
				if (!(window.hit = found.contains(event.target))) {
					event.preventDefault();
					event.stopPropagation();
				}
			};
			addEventListener("click", window.aim, {capture: true, once: true});
			return point && found.contains(document.elementFromPoint(...point)) ? point : [];
		}`, selector, name)
		if len(point) == 0 {
			return fmt.Errorf("no control %q can be clicked in %q", name, w.texts("main, dialog, #notices"))
		}
		if w.do(chromedp.MouseClickXY(point[0], point[1])); !call[bool](w, `() => window.hit`) {
			return fmt.Errorf("the click missed %q", name)
		}
		return nil
	})
}

// fill replaces the text of a field.
func (w *window) fill(name, text string) {
	w.t.Helper()
	w.clickAmong("input, textarea", name)
	w.do(chromedp.KeyEvent("a", chromedp.KeyModifiers(chromedp.ModifierCtrl)), chromedp.KeyEvent(kb.Backspace))
	_, err := chromedp.Call(w.ctx, input.InsertText, input.InsertTextParams{Text: text})
	Check(w.t, err)
}

func (w *window) press(keys string) {
	w.t.Helper()
	w.do(chromedp.KeyEvent(keys))
}

// shortcut presses a key that would type. A keyboard does that in one event, which a page may cancel, and press in two.
func (w *window) shortcut(key string) {
	w.t.Helper()
	_, err := chromedp.Call(w.ctx, input.DispatchKeyEvent, input.DispatchKeyEventParams{Type: "keyDown", Key: key, Text: key})
	Check(w.t, err)
}

// focused returns the name of what has the focus.
func (w *window) focused() string {
	w.t.Helper()
	return call[string](w, `() => (`+nameOf+`)(document.activeElement)`)
}

// tabTo presses Tab until the focus is on a control whose name starts so, and requires that this shows.
func (w *window) tabTo(name string) {
	w.t.Helper()
	for range 60 {
		if w.press(kb.Tab); strings.HasPrefix(w.focused(), name) {
			Equal(w.t, "the outline of "+name, call[string](w, `() => getComputedStyle(document.activeElement).outlineStyle`), "solid")
			return
		}
	}
	w.t.Fatalf("Tab never reaches %q", name)
}

// Selectors of what the tests read.
const (
	rowNames = "tbody th a, tbody th > .name"
	previews = "td.preview"
	notice   = "#notices"
	dialog   = "dialog[open]"
	alert    = "[role=alert]"
	why      = ".page > .why"
)

// text returns a persistent text message.
func text(body string, options ...Option) *amqp.Message {
	message := &amqp.Message{
		Header: &amqp.MessageHeader{Durable: true, Priority: 4}, Properties: &amqp.MessageProperties{},
		ApplicationProperties: map[string]any{}, Value: body,
	}
	for _, option := range options {
		option(message)
	}
	return message
}
