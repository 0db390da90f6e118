//go:build interop

// Package console tests the web console in headless Chromium, against the real
// binary. It needs chromium or google-chrome on the PATH:
//
//	go test -tags interop ./test/console
package console

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/towline-mq/towline/test/harness"
)

// browser is the one Chromium in which each test has a window.
var browser context.Context

func TestMain(m *testing.M) {
	stop, err := startBrowser()
	if err != nil {
		fmt.Fprintln(os.Stderr, "starting the browser:", err)
		os.Exit(1)
	}
	status := harness.Main(m)
	stop()
	os.Exit(status)
}

func startBrowser() (stop func(), err error) {
	program, err := findBrowser()
	if err != nil {
		return nil, err
	}
	options := []chromedp.ExecAllocatorOption{
		chromedp.ExecPath(program), chromedp.Headless, chromedp.DisableGPU, chromedp.NoFirstRun, chromedp.WindowSize(1280, 900),
		// Chromium refuses to run as root with its sandbox.
		chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		// Whatever the browser or a page tries, nothing leaves loopback.
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
	}
	for _, flag := range []string{
		"disable-quic", "disable-background-networking", "disable-component-update", "disable-sync", "no-proxy-server",
		"disable-dev-shm-usage", "disable-background-timer-throttling", "disable-renderer-backgrounding",
	} {
		options = append(options, chromedp.Flag(flag, true))
	}
	allocator, release := chromedp.NewExecAllocator(context.Background(), options...)
	var closeBrowser context.CancelFunc
	browser, closeBrowser = chromedp.NewContext(allocator)
	stop = func() {
		closeBrowser()
		release()
	}
	if err := chromedp.Do(browser); err != nil {
		stop()
		return nil, err
	}
	return stop, nil
}

func findBrowser() (string, error) {
	for _, name := range []string{"chromium", "chromium-browser", "google-chrome"} {
		if program, err := exec.LookPath(name); err == nil {
			return program, nil
		}
	}
	return "", errors.New("none of chromium, chromium-browser and google-chrome is on the PATH")
}
