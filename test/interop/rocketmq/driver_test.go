//go:build interop

package rocketmq

import (
	"encoding/json"
	"errors"
	"io"
	"os"
	"os/exec"
	"sync"
	"time"

	. "github.com/towline-mq/towline/test/harness"
)

// line is one JSON object to or from a driver:
//
//	a command  has Call, Actor and Do, and the Settings of a new actor or the Notes that it is to use
//	an answer  has that Call, and Notes or an Error
//	a report   has only an Actor and Notes: what has come to a consumer, or a check-back to a producer
type line struct {
	Call     int      `json:"call,omitempty"`
	Actor    int      `json:"actor,omitempty"`
	Do       string   `json:"do,omitempty"`
	Settings settings `json:"settings"`
	Notes    []note   `json:"notes"`
	Error    string   `json:"error,omitempty"`
}

// settings is all in which an actor differs from its client's defaults.
type settings struct {
	Server string `json:"server,omitempty"`
	Group  string `json:"group,omitempty"`
	Topic  string `json:"topic,omitempty"`
	Tags   string `json:"tags,omitempty"`
	SQL    string `json:"sql,omitempty"`
	Key    string `json:"key,omitempty"`
	Secret string `json:"secret,omitempty"`
	// Instance tells apart the broadcasting consumers of one JVM, as their processes would.
	Instance string `json:"instance,omitempty"`

	Transactional bool `json:"transactional,omitempty"`
	Orderly       bool `json:"orderly,omitempty"`
	Broadcasts    bool `json:"broadcasts,omitempty"`
	Replies       bool `json:"replies,omitempty"`
	Assigns       bool `json:"assigns,omitempty"`

	MaxRetries      int `json:"maxRetries,omitempty"`
	RoutePollMillis int `json:"routePollMillis,omitempty"`
}

// note is a message, or a place in a queue.
type note struct {
	Topic      string            `json:"topic"`
	Body       string            `json:"body"`
	Properties map[string]string `json:"properties,omitempty"`
	Flag       int               `json:"flag"`
	ID         string            `json:"id"`
	Queue      int               `json:"queue"`
	Offset     int64             `json:"offset"`
	Time       int64             `json:"time"`
	Retries    int               `json:"retries"`
}

// driver is a process of java/ or go/, which any goroutine may use.
type driver struct {
	command *exec.Cmd
	input   io.WriteCloser

	mutex sync.Mutex
	// inboxes is by the number of a call or an actor.
	inboxes map[int]chan line
}

func startDriver(command *exec.Cmd) (*driver, error) {
	log, logErr := os.CreateTemp(home, "driver-*.log")
	input, inputErr := command.StdinPipe()
	output, outputErr := command.StdoutPipe()
	if err := errors.Join(logErr, inputErr, outputErr); err != nil {
		return nil, err
	}
	defer func() { _ = log.Close() }()
	command.Stderr = log
	d := &driver{command: command, input: input, inboxes: map[int]chan line{}}
	go d.read(json.NewDecoder(output))
	return d, command.Start()
}

func (d *driver) read(output *json.Decoder) {
	for {
		var next line
		if output.Decode(&next) != nil {
			return
		}
		d.mutex.Lock()
		inbox := d.inboxes[max(next.Call, next.Actor)]
		d.mutex.Unlock()
		inbox <- next
	}
}

func (d *driver) newInbox(size int) (number int, inbox chan line) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	number = len(d.inboxes) + 1
	d.inboxes[number] = make(chan line, size)
	return number, d.inboxes[number]
}

func (d *driver) call(command line) ([]note, error) {
	var inbox chan line
	command.Call, inbox = d.newInbox(1)
	command.Notes = append([]note{}, command.Notes...)
	// The pipe takes each write whole, and the encoder makes one.
	if err := json.NewEncoder(d.input).Encode(command); err != nil {
		return nil, err
	}
	select {
	case answer := <-inbox:
		if answer.Error != "" {
			return nil, errors.New(answer.Error)
		}
		return answer.Notes, nil
	case <-time.After(Patience):
		return nil, errors.New("the client has not finished " + command.Do)
	}
}

// stop ends the process without a goodbye to any broker.
func (d *driver) stop() {
	_ = d.input.Close()
	_ = d.command.Wait()
}
