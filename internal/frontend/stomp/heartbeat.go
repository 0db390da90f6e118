package stompfront

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/frontend/serial"
	"github.com/towline-mq/towline/internal/stomp"
)

const (
	minHeartBeat = 100 * time.Millisecond
	// missedBeats is how many a client may miss.
	missedBeats = 3
	// minBrowserPatience allows for a hidden page, whose timers a browser runs only once a minute.
	minBrowserPatience = 90 * time.Second
	maxTickInterval    = 15 * time.Second
)

// heartBeats times the traffic in each direction.
type heartBeats struct {
	// sendEvery and expectEvery are as agreed, and patience is the longest silence. 0 is never.
	sendEvery, expectEvery, patience time.Duration

	heard, spoke serial.Activity
}

// agreeOnHeartBeats gives a client what its heart-beat header asks for.
func agreeOnHeartBeats(header string, version stomp.Version, overWebSocket bool) (heartBeats, *broker.Error) {
	if header == "" || version == stomp.V10 {
		return heartBeats{}, nil
	}
	first, second, _ := strings.Cut(header, ",")
	sends, sendsValid := parseInterval(first)
	wants, wantsValid := parseInterval(second)
	if !sendsValid || !wantsValid {
		return heartBeats{}, refuseValue(heartBeatHeader, header, "two numbers of milliseconds with a comma between")
	}
	agreed := heartBeats{sendEvery: wants, expectEvery: sends, patience: missedBeats * sends}
	if overWebSocket && sends > 0 {
		agreed.patience = max(agreed.patience, minBrowserPatience)
	}
	return agreed, nil
}

func parseInterval(text string) (interval time.Duration, valid bool) {
	millis, err := strconv.ParseUint(strings.TrimSpace(text), 10, 32)
	if millis == 0 {
		return 0, err == nil
	}
	return max(time.Duration(millis)*time.Millisecond, minHeartBeat), err == nil
}

// String returns the broker's heart-beat header.
func (h *heartBeats) String() string {
	return fmt.Sprintf("%d,%d", h.sendEvery.Milliseconds(), h.expectEvery.Milliseconds())
}

func (h *heartBeats) tickInterval() time.Duration {
	interval := maxTickInterval
	for _, each := range [...]time.Duration{h.sendEvery, h.expectEvery} {
		if each > 0 {
			interval = min(interval, each/3)
		}
	}
	return interval
}

// tick reports whether a beat is due, and whether the client has been silent for too long.
func (h *heartBeats) tick(now time.Time) (beat, silent bool) {
	unheard, unspoken := h.heard.Tick(now), h.spoke.Tick(now)
	// Output is dated up to a tick late, and a beat comes up to a tick after it is due.
	beat = h.sendEvery > 0 && unspoken >= h.sendEvery/4
	silent = h.patience > 0 && unheard >= h.patience
	return beat, silent
}
