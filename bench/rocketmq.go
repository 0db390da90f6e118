package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/towline-mq/towline/internal/load"
)

// rocketMQWarmUp is for the compiler, in RocketMQ's broker and in its client.
const rocketMQWarmUp = 45 * time.Second

// confineRocketMQ keeps the files of a program of RocketMQ's in a directory. With a hosts file of its own, the JVM never asks DNS.
func confineRocketMQ(command *exec.Cmd, directory string) error {
	host, err := os.Hostname()
	command.Args = slices.Insert(command.Args, 1, "-Duser.home="+directory, "-Djdk.net.hosts.file="+filepath.Join(directory, "hosts"),
		"-Djava.net.preferIPv4Stack=true", "--add-opens=java.base/java.nio=ALL-UNNAMED", "--add-opens=java.base/sun.nio.ch=ALL-UNNAMED",
		"--add-opens=java.base/jdk.internal.ref=ALL-UNNAMED")
	return errors.Join(err, writeFiles(directory, map[string]string{"hosts": "127.0.0.1 localhost " + host + "\n"}))
}

func (b *broker) readyFile() string { return filepath.Join(b.directory, "ready") }

func (b *broker) prepareRocketMQ(ctx context.Context) error {
	java, err := b.harness.installJava(ctx, rocketmq)
	for err == nil && !b.hasSparePort(b.ports[1]-2) {
		err = freePorts(b.ports[:])
	}
	b.command = func() (*exec.Cmd, error) {
		command := java(b.data(), strconv.Itoa(b.ports[0]), strconv.Itoa(b.ports[1]), strconv.Itoa(b.ports[2]), b.readyFile())
		return command, confineRocketMQ(command, b.directory)
	}
	return err
}

func (b *broker) hasSparePort(port int) bool {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: port})
	return err == nil && listener.Close() == nil && !slices.Contains(b.ports[:], port)
}

// rocketMQDriver has the client of peers/rocketmq-client take a workload's duration and its sends in flight.
func (c *javaClient) rocketMQDriver(server string, filters bool) driver {
	return driver{c.pid(), func(ctx context.Context, w load.Workload) (load.Result, error) {
		return c.runRound(ctx, w, server, filters, w.InFlight)
	}}
}

// rocketMQEntries starts brokers of their own, since the memory of the warm ones is that of other workloads.
func (h *harness) rocketMQEntries(ctx context.Context, filters bool) (entries []entry, err error) {
	java, err := h.installJava(ctx, "rocketmq-client")
	if err != nil {
		return nil, err
	}
	command := java()
	if err := confineRocketMQ(command, filepath.Join(h.scratch, "rocketmq-client")); err != nil {
		return nil, err
	}
	client, err := h.startJavaClient(command)
	if err != nil {
		return nil, err
	}
	for _, name := range []string{towline, baseline, rocketmq} {
		b, err := h.start(ctx, name)
		if errors.Is(err, errLeftOut) {
			continue
		} else if err != nil {
			return nil, err
		}
		entries = append(entries, entry{name, b, h.standard("bench"), client.rocketMQDriver(b.endpoint(0), filters)})
	}
	if len(entries) == 0 {
		return nil, fmt.Errorf("this needs %s, and %w", towline, errLeftOut)
	}
	return entries, nil
}

func compareRocketMQ(filters bool) func(context.Context, *harness, *report) error {
	return func(ctx context.Context, h *harness, r *report) error {
		h.dismissWarm()
		entries, err := h.rocketMQEntries(ctx, filters)
		if err != nil {
			return err
		}
		if err := h.warmUp(ctx, rocketMQWarmUp, entries...); err != nil {
			return err
		}
		results, err := h.contest(ctx, r, entries...)
		if err != nil {
			return err
		}
		ours, theirs := results.of(towline), results.of(rocketmq)
		r.atLeast("Rate, against RocketMQ", ours.rate/theirs.rate, 2, times)
		r.atMost("CPU time per message, against RocketMQ", ours.brokerCPU/theirs.brokerCPU, 0.2, percent)
		r.atMost("Peak memory, against RocketMQ", ours.memory/theirs.memory, 0.1, percent)
		// RocketMQ maps its log, so the pages that it has written count as its memory, and Towline's do not.
		r.figure("The same without mapped files, at the end", ownMemory(entries, towline)/ownMemory(entries, rocketmq), percent)
		r.plotRates(results, towline, rocketmq)
		return nil
	}
}

// ownMemory is NaN for a broker that has not run.
func ownMemory(entries []entry, name string) float64 {
	for _, each := range entries {
		if memory, err := readKiB(each.broker.pid.path("status"), "RssAnon"); each.name == name && err == nil {
			return memory
		}
	}
	return math.NaN()
}
