// Package soak runs real brokers for a long time under clients that come and go, and requires that they do not grow:
//
//	go test ./test/soak -v -timeout 0 -soak 30m
package soak

import (
	"flag"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strconv"
	"testing"
	"time"

	. "github.com/towline-mq/towline/test/harness"
)

var span = flag.Duration("soak", 0, "how long to run; without it, the clients each visit once and growth is not judged")

func TestMain(m *testing.M) { os.Exit(Main(m)) }

// slack is what each measure may rise by, beside a fifth.
var slack = map[string]float64{
	"process_resident_memory_bytes": 16 << 20, "go_goroutines": 30, "process_open_fds": 30, "disk": 64 << 20,
}

const samples = 180

func TestNothingGrows(t *testing.T) {
	const policies = "policy = [{match = '#', auto_create = true, max_deliveries = 2, expiry_queue = 'DLQ'}, {match = 'DLQ', max_messages = 100, on_full = 'drop-oldest'}, {match = 'far', auto_create = false}]\n"
	hub := StartCluster(t, policies+"queue = [{name = 'far'}]")
	single := Start(t, policies+fmt.Sprintf("routing = {topics = [], targets = [[%q, %q, %q]]}", hub.Addresses()[0], hub.Addresses()[1], hub.Addresses()[2]))
	brokers := map[string]*Broker{"single": single}
	for name, each := range hub.Members {
		brokers[name] = each.Broker
	}
	readings, rounds := map[string][]float64{}, 0
	for began, taken := time.Now(), 0; taken < samples && (*span > 0 || rounds == 0); rounds++ {
		member := hub.All()[rounds%3]
		for _, at := range []*Broker{single, member.Broker} {
			for name, visit := range visits {
				// A test of its own frees what the visit has opened.
				if !t.Run(name, func(t *testing.T) { visit(t, at.For(t), fmt.Sprint(rounds)) }) {
					return
				}
			}
		}
		if !t.Run("forward", func(t *testing.T) { forward(t, single.For(t), member.For(t)) }) {
			return
		}
		if rounds%50 == 49 {
			member.Lead()
		}
		if time.Since(began) > *span*time.Duration(taken)/samples {
			taken++
			for name, each := range brokers {
				read(t, name, each, readings)
			}
		}
		time.Sleep(*span / samples / 40)
	}
	t.Logf("%d rounds", rounds)
	for _, name := range []string{"single", "a", "b", "c"} {
		for measure, allowed := range slack {
			// The first sixth is the caches filling.
			if series := readings[name+measure]; len(series) == samples {
				early, late := slices.Max(series[samples/6:samples/2]), slices.Max(series[2*samples/3:])
				if t.Logf("%s, %s: at most %.0f early, and %.0f late", name, measure, early, late); late > 1.2*early+allowed {
					t.Errorf("%s has grown in %s", name, measure)
				}
			}
		}
	}
}

func read(t *testing.T, name string, broker *Broker, readings map[string][]float64) {
	_, metrics := broker.HTTP(http.MethodGet, "/metrics")
	metrics += fmt.Sprintln("disk", broker.DiskUse())
	for measure := range slack {
		if found := regexp.MustCompile(`(?m)^` + measure + ` (\S+)$`).FindStringSubmatch(metrics); found != nil {
			value, err := strconv.ParseFloat(found[1], 64)
			Check(t, err)
			readings[name+measure] = append(readings[name+measure], value)
		} else if *span > 0 {
			t.Fatalf("this system does not give %s", measure)
		}
	}
}
