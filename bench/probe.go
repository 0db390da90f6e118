package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/pflag"

	"github.com/towline-mq/towline/client"
)

// probeCommand makes this program a probe: a client that sends to an unrelated queue, one message at a time, and reads
// the broker's CPU clock around each send. It is a process of its own, because a goroutine that waited behind the
// scenario's clients would count that wait as the broker's.
//
// The probe answers with a reading once it is connected. Its parent then writes a line to start it and a line to stop
// it, and gets a reading for each pair.
const probeCommand = "probe"

const (
	unrelatedQueue = "unrelated"
	probePause     = 2 * time.Millisecond
	probePatience  = time.Minute
)

// reading is what a probe saw. Times are in seconds.
type reading struct {
	Sends, Refused int
	Stall          float64 // the most CPU time that one broker used during one send
	P50, P99, Max  float64 // by the wall clock
}

// prober is the probe's own end.
type prober struct {
	sender  *client.Sender
	message client.Message
	brokers []int // process ids
}

func serveProbe(arguments []string) int {
	if err := runProbe(context.Background(), arguments, os.Stdin, os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, "probe:", err)
		return 1
	}
	return 0
}

func runProbe(ctx context.Context, arguments []string, requests io.Reader, answers io.Writer) error {
	p := prober{message: client.Message{Body: make([]byte, 100)}}
	flags := pflag.NewFlagSet(probeCommand, pflag.ContinueOnError)
	flags.IntSliceVar(&p.brokers, "broker", nil, "")
	flags.BoolVar(&p.message.NonPersistent, "non-persistent", false, "")
	if err := flags.Parse(arguments); err != nil {
		return err
	}
	connection, err := client.Dial(ctx, flags.Arg(0), nil)
	if err != nil {
		return err
	}
	way, err := openRoute(ctx, connection, unrelatedQueue, 100)
	if err != nil {
		return err
	}
	p.sender = way.sender
	go acceptAll(ctx, way.receiver)
	lines := make(chan struct{})
	go func() {
		defer close(lines)
		for scanner := bufio.NewScanner(requests); scanner.Scan(); {
			lines <- struct{}{}
		}
	}()
	var latest reading
	for {
		if err := json.NewEncoder(answers).Encode(latest); err != nil {
			return err
		}
		if _, more := <-lines; !more {
			return nil
		}
		if latest, err = p.sendUntil(ctx, lines); err != nil {
			return err
		}
	}
}

func acceptAll(ctx context.Context, receiver *client.Receiver) {
	for {
		delivery, err := receiver.Receive(ctx)
		if err != nil {
			return
		}
		_ = delivery.Accept() // after a failover the message comes again
	}
}

func (p *prober) sendUntil(ctx context.Context, stop <-chan struct{}) (r reading, err error) {
	var waits []float64
	for {
		before, beforeErr := p.readClocks()
		began := time.Now()
		sendErr := p.send(ctx)
		waits = append(waits, time.Since(began).Seconds())
		after, afterErr := p.readClocks()
		if isRefusal(sendErr) {
			r.Refused++
			sendErr = nil
		}
		if err := errors.Join(beforeErr, sendErr, afterErr); err != nil {
			return r, err
		}
		for index := range after {
			r.Stall = max(r.Stall, (after[index] - before[index]).Seconds())
		}
		select {
		case <-time.After(probePause):
		case <-stop:
			slices.Sort(waits)
			r.Sends, r.P50, r.P99, r.Max = len(waits), median(waits), waits[len(waits)*99/100], slices.Max(waits)
			return r, nil
		}
	}
}

func (p *prober) send(ctx context.Context) error {
	ctx, cancel := context.WithTimeoutCause(ctx, probePatience, errors.New("a send to an unrelated queue got no answer"))
	defer cancel()
	return p.sender.Send(ctx, &p.message)
}

func (p *prober) readClocks() (readings []time.Duration, err error) {
	readings = make([]time.Duration, len(p.brokers))
	for index, each := range p.brokers {
		if readings[index], err = pid(each).cpuTime(); err != nil {
			return nil, err
		}
	}
	return readings, nil
}

// probe is the parent's end.
type probe struct {
	process  *process
	requests io.Writer
	answers  *json.Decoder
}

// startProbe connects a probe to the broker. It reads the clocks of all members, if the broker is in a cluster.
func (b *broker) startProbe(flags ...string) (*probe, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	arguments := append([]string{probeCommand, b.url()}, flags...)
	for _, member := range b.members() {
		arguments = append(arguments, "--broker", strconv.Itoa(int(member.pid)))
	}
	command := plainCommand(self, arguments...)
	requests, requestsErr := command.StdinPipe()
	answers, answersErr := command.StdoutPipe()
	if err := errors.Join(requestsErr, answersErr); err != nil {
		return nil, err
	}
	child, err := startProcess(command, b.directory)
	if err != nil {
		return nil, err
	}
	b.harness.cleanups = append(b.harness.cleanups, child.kill)
	p := &probe{child, requests, json.NewDecoder(answers)}
	_, err = p.read()
	favourGroup(command.Process)
	return p, err
}

func (p *probe) start() error {
	_, err := fmt.Fprintln(p.requests)
	return err
}

// stop waits for the send that is under way.
func (p *probe) stop() (reading, error) {
	_, _ = fmt.Fprintln(p.requests) // if the probe has ended, read says why
	return p.read()
}

func (p *probe) read() (r reading, err error) {
	if err := p.answers.Decode(&r); err != nil {
		return r, p.process.explain(errors.New("the probe gave no reading"))
	}
	return r, nil
}
