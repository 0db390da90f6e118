package harness

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
)

// Destination is the operator's view of a queue, a subscription or a topic.
type Destination struct {
	Depth, Ready, Blocked, Delayed, Held int
	InFlight                             int `json:"in_flight"`
	Consumers, Groups                    int
	Unrouted, Duplicates, Refused        int
	BlockedSends                         int `json:"blocked_sends"`
	FilterFailures                       int `json:"filter_failures"`
	// Removed counts by reason.
	Removed map[string]int
}

// Status is the operator's view of the broker.
type Status struct {
	Name string
	// Refusing is why sends are refused, if they are.
	Refusing string
}

// Run runs an operator's command against the broker, and returns all that it prints.
func (b *Broker) Run(arguments ...string) (string, error) {
	output, err := Command(b.t, append(arguments, "--url", b.HTTPAddress)...).CombinedOutput()
	if err != nil {
		err = fmt.Errorf("%q: %w: %s", arguments, err, output)
	}
	return string(output), err
}

// HTTP makes a request, and returns the answer's status and body.
func (b *Broker) HTTP(method, path string) (status int, body string) {
	b.t.Helper()
	request, err := http.NewRequestWithContext(Context(b.t), method, "http://"+b.HTTPAddress+path, nil)
	Check(b.t, err)
	request.Close = true // an idle connection would count among the broker's descriptors
	response, err := http.DefaultClient.Do(request)
	Check(b.t, err)
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	Check(b.t, err)
	return response.StatusCode, string(content)
}

func (b *Broker) call(answer any, method string, segments ...string) {
	b.t.Helper()
	for index := range segments {
		segments[index] = url.PathEscape(segments[index])
	}
	path := "/api/v1/" + strings.Join(segments, "/")
	status, body := b.HTTP(method, path)
	if status != http.StatusOK {
		b.t.Fatalf("%s %s: status %d: %s", method, path, status, body)
	}
	Check(b.t, json.Unmarshal([]byte(body), answer))
}

// Status describes the broker.
func (b *Broker) Status() (status Status) {
	b.t.Helper()
	b.call(&status, http.MethodGet, "status")
	return status
}

// Queue describes a queue, or a subscription named topic::name.
func (b *Broker) Queue(name string) (queue Destination) {
	b.t.Helper()
	b.call(&queue, http.MethodGet, "queues", name)
	return queue
}

// Topic describes a topic.
func (b *Broker) Topic(name string) (topic Destination) {
	b.t.Helper()
	b.call(&topic, http.MethodGet, "topics", name)
	return topic
}

// HasQueue reports whether a queue exists.
func (b *Broker) HasQueue(name string) bool {
	b.t.Helper()
	status, _ := b.HTTP(http.MethodGet, "/api/v1/queues/"+url.PathEscape(name))
	return status != http.StatusNotFound
}

// Await waits until a queue exists and meets a condition.
func (b *Broker) Await(name string, condition func(Destination) bool) {
	b.t.Helper()
	Eventually(b.t, func() error {
		if !b.HasQueue(name) {
			return fmt.Errorf("there is no queue %s", name)
		}
		if queue := b.Queue(name); !condition(queue) {
			return fmt.Errorf("%s is not as awaited: %+v", name, queue)
		}
		return nil
	})
}

// AwaitDepth waits until a queue holds that many messages, in any state. The removal of the others may not
// be stored yet, which AwaitRemoved waits for.
func (b *Broker) AwaitDepth(name string, depth int) {
	b.t.Helper()
	b.Await(name, func(queue Destination) bool { return queue.Depth == depth })
}

// AwaitConsumers waits until a queue has that many consumers.
func (b *Broker) AwaitConsumers(name string, count int) {
	b.t.Helper()
	b.Await(name, func(queue Destination) bool { return queue.Consumers == count })
}

// AwaitRemoved waits until that many messages have left a queue for a reason.
func (b *Broker) AwaitRemoved(name, reason string, count int) {
	b.t.Helper()
	b.Await(name, func(queue Destination) bool { return queue.Removed[reason] == count })
}

// Purge empties a queue, and returns how many messages that removed.
func (b *Broker) Purge(name string) int {
	b.t.Helper()
	var answer struct{ Purged int }
	b.call(&answer, http.MethodPost, "queues", name, "purge")
	return answer.Purged
}

// Delete deletes a queue.
func (b *Broker) Delete(name string) {
	b.t.Helper()
	b.call(new(any), http.MethodDelete, "queues", name)
}

// Resume applies "retry" or "skip" to the head of a held ordering group.
func (b *Broker) Resume(name, group, action string) {
	b.t.Helper()
	b.call(new(any), http.MethodPost, "queues", name, "groups", group, action)
}
