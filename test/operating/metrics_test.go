package operating

import (
	"fmt"
	"maps"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/Azure/go-amqp"
	"github.com/prometheus/client_golang/prometheus/testutil/promlint"

	. "github.com/towline-mq/towline/test/harness"
)

// metrics returns each series with its value, from a page that follows Prometheus's conventions.
func (d desk) metrics() map[string]string {
	d.t.Helper()
	text := d.scrape()
	problems, err := promlint.New(strings.NewReader(text)).Lint()
	Check(d.t, err)
	Equal(d.t, "breaches of Prometheus's conventions", len(problems), 0)
	return parseSeries(d.t, text)
}

func (d desk) scrape() string {
	d.t.Helper()
	_, text := d.fetch(http.StatusOK, "GET /metrics", "")
	return text
}

// parseSeries returns each series with its value, and fails the test if one is repeated.
func parseSeries(t *testing.T, text string) map[string]string {
	t.Helper()
	series := map[string]string{}
	for line := range strings.Lines(text) {
		if line[0] == '#' {
			continue
		}
		space := strings.LastIndexByte(line, ' ')
		name := line[:space]
		if _, repeated := series[name]; repeated {
			t.Errorf("a series is repeated: %s", name)
		}
		series[name] = strings.TrimSpace(line[space:])
	}
	return series
}

func TestMetricsCountAndNameNothingTemporary(t *testing.T) {
	d := start(t, "")
	d.send(`wo"rk`, numbered(3)...)
	peer := d.Connect()
	peer.Receiver(`wo"rk`, Prefetch(1)).Consume("m1")
	temporary := peer.Receiver("", NoCredit, func(options *amqp.ReceiverOptions) { options.DynamicAddress = true })
	peer.Receiver("topic://events", NoCredit)
	peer.Sender(temporary.Link.Address()).Send(numbered(1)...)
	peer.Sender("topic://events").Send(numbered(1)...)
	d.AwaitRemoved(`wo"rk`, "acknowledged", 1)
	series := d.metrics()
	for name, want := range map[string]string{
		`towline_queue_enqueued_total{queue="wo\"rk"}`:                      "3",
		`towline_queue_removed_total{queue="wo\"rk",reason="acknowledged"}`: "1",
		`towline_queue_consumers{queue="wo\"rk"}`:                           "1",
		`towline_queue_messages{queue="#",state="ready"}`:                   "2",
		`towline_topic_published_total{topic="events"}`:                     "1",
		`towline_refusing`: "0",
	} {
		Equal(t, name, series[name], want)
	}
	for name := range series {
		if strings.Contains(name, "$temp") || strings.Contains(name, "events::") {
			t.Errorf("a temporary name is a label: %s", name)
		}
	}
}

func TestDashboardAlertsAndManualUseOnlyMetricsThatExist(t *testing.T) {
	d := start(t, fmt.Sprintf("[routing]\ntargets = [%q]\n", silentTarget(t)))
	d.commitAt(0)
	served := strings.Join(slices.Collect(maps.Keys(d.metrics())), "{\n") + "{"
	cluster := NewCluster(t, "", "a")
	cluster.Start()
	served += strings.Join(slices.Collect(maps.Keys(desk{Broker: cluster.Leader().Broker, t: t}.metrics())), "{\n") + "{"
	names := regexp.MustCompile(`towline_[a-z_]+`)
	for _, file := range []string{"deploy/grafana-dashboard.json", "deploy/alerts.yml", "docs/operating.md"} {
		content, err := os.ReadFile("../../" + file)
		Check(t, err)
		used := names.FindAllString(string(content), -1)
		Equal(t, "whether "+file+" uses metrics", len(used) > 10, true)
		for _, name := range used {
			if !strings.Contains(served, name+"{") {
				t.Errorf("%s uses %s, which is not served", file, name)
			}
		}
		for _, label := range regexp.MustCompile(`\b(state|reason)(?:=~|!~|=)\\?"([a-z|-]+)`).FindAllStringSubmatch(string(content), -1) {
			for value := range strings.SplitSeq(label[2], "|") {
				if !strings.Contains(served, fmt.Sprintf("%s=%q", label[1], value)) {
					t.Errorf("%s uses the %s %s, which is not served", file, label[1], value)
				}
			}
		}
		for _, name := range names.FindAllString(served, -1) {
			if strings.HasSuffix(file, ".md") && !slices.Contains(used, name) {
				t.Errorf("%s lacks %s", file, name)
			}
		}
		if strings.HasSuffix(file, ".json") {
			parse(t, string(content))
		}
	}
}

func TestRatesAreSampledInTheBackground(t *testing.T) {
	d := start(t, "")
	d.await("GET history", "0", "samples.0.depth")
	sender := d.Connect().Sender("work")
	Eventually(t, func() error {
		sender.Send(Small.Message("m"))
		if rates := d.do("GET status").text("in_rate") + " " + d.do("GET queues/work").text("in_rate"); slices.Contains(strings.Fields(rates), "0") {
			return fmt.Errorf("the rates are %s", rates)
		}
		return nil
	})
	for _, path := range []string{"history", "queues/work/history"} {
		if rates := d.do("GET "+path).each("samples", "in_rate"); !slices.ContainsFunc(rates, func(rate string) bool { return rate != "0" }) {
			t.Errorf("%s has the rates %v", path, rates)
		}
	}
}

func TestFullDiskIsShownAndLeavesTheBrokerReady(t *testing.T) {
	d := start(t, "[limits]\ndisk = '16MiB'")
	Equal(t, "at first", d.do("GET /readyz").text("state", "disk_full"), "ready false")
	// Compaction can end this refusal before anyone has seen it.
	sender := d.Connect().Sender("work")
	Eventually(t, func() error {
		for _, size := range []Size{64 << 10, 200} {
			for sender.TrySend(size.Message("m")) == nil {
				continue
			}
		}
		if state := d.do("GET /readyz").text("state", "disk_full"); state != "refusing true" {
			return fmt.Errorf("the state is %s", state)
		}
		return nil
	})
	d.RestartWith("[limits]\ndisk = '4MiB'")
	d.await("GET /readyz", "refusing true", "state", "disk_full")
	Mentions(t, d.run("status"), "State: refusing sends:", "disk")
	Equal(t, "the metric", d.metrics()["towline_disk_full"], "1")
	d.refused(507, "POST queues/work/messages", "", "disk")
	d.do("POST queues/work/purge", `{"filter":"JMSType = 'm'"}`)
	d.await("GET /readyz", "ready false", "state", "disk_full")
}
