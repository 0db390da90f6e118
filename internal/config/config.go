// Package config reads the broker's TOML configuration file.
package config

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"time"

	"github.com/towline-mq/towline/internal/auth"
	"github.com/towline-mq/towline/internal/policy"
)

// Config is the broker's settings.
type Config struct {
	Name     string
	Data     string
	Listen   Listen
	Limits   Limits
	Queues   []string // created at start
	Topics   []string // created at start
	Policies policy.Rules
	Routing  Routing
	Cluster  Cluster
	// Warnings are to be logged when the configuration is used.
	Warnings []string

	AllowAnonymous bool
	TLS            TLS
	Users          []User
	Roles          map[string]auth.Grants
}

// Listen holds the HOST:PORT of each listener.
type Listen struct {
	AMQP, HTTP   string
	AMQPS, HTTPS string // "" is off
	Cluster      string // "" is this member's address in cluster.members
	// AdvertisedAMQP and AdvertisedAMQPS are what clients dial, or "" if that is where they arrive.
	AdvertisedAMQP, AdvertisedAMQPS string
	// AllowedHosts and AllowedOrigins say which web pages may use the HTTP ports.
	AllowedHosts, AllowedOrigins []string
}

// Limits bounds what the broker holds and how long it waits. Sizes are in
// bytes, and every field but Disk is positive.
type Limits struct {
	Memory                 int64
	Disk                   int64 // 0 is until the volume is nearly full
	MaxMessageSize         int64
	LargeMessageSize       int64
	MaxHeaderSize          int64
	MaxTransactionMessages int
	MaxConnections         int
	MaxSessions, MaxLinks  int // of each connection
	MaxDestinations        int
	IdleTimeout            time.Duration
	UploadTimeout          time.Duration
}

// maxFileSize keeps a mistaken path, such as a journal segment, out of memory.
const maxFileSize = 16 << 20

// Default returns the settings of a broker that has no configuration file.
func Default() Config {
	name, err := os.Hostname()
	if err != nil || name == "" {
		name = "towline"
	}
	return Config{
		Name:    name,
		Data:    "towline-data",
		Listen:  Listen{AMQP: "127.0.0.1:5672", HTTP: "127.0.0.1:8672"},
		Routing: defaultRouting(),
		Limits: Limits{
			Memory:                 usableMemory() / 4,
			MaxMessageSize:         64 << 30,
			LargeMessageSize:       100 << 10,
			MaxHeaderSize:          256 << 10,
			MaxTransactionMessages: 1_000_000,
			MaxConnections:         10_000,
			MaxSessions:            4096,
			MaxLinks:               16384,
			MaxDestinations:        100_000,
			IdleTimeout:            time.Minute,
			UploadTimeout:          time.Minute,
		},
	}
}

// Load reads the file at path over the defaults.
func Load(path string) (Config, error) {
	text, err := readFile(path)
	if err != nil {
		if pathError, ok := errors.AsType[*fs.PathError](err); ok {
			err = pathError.Err
		}
		return Config{}, fmt.Errorf("cannot read the configuration file %s: %w", path, err)
	}
	return Parse(path, text)
}

func readFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	text, err := io.ReadAll(io.LimitReader(file, maxFileSize+1))
	if len(text) > maxFileSize {
		return nil, fmt.Errorf("it is larger than %s", formatSize(maxFileSize))
	}
	return text, err
}

// Parse reads text over the defaults. An error is one line that starts with
// name and the line number.
func Parse(name string, text []byte) (Config, error) {
	if isProperties(name) {
		return parseProperties(name, text)
	}
	config := Default()
	root, err := parseDocument(text)
	if err == nil {
		err = readTable(root, "", rootKeys(&config))
	}
	if err == nil {
		err = config.checkRoles()
	}
	if err != nil {
		return Config{}, fmt.Errorf("%s:%w", name, err)
	}
	return config, nil
}

// lineError is a fault at one line of the file.
type lineError struct {
	line    int
	message string
}

func (e *lineError) Error() string { return fmt.Sprintf("%d: %s", e.line, e.message) }

func errorAt(line int, format string, arguments ...any) error {
	return &lineError{line: line, message: fmt.Sprintf(format, arguments...)}
}
