// Package towline embeds the Towline message broker in a Go program or test.
//
// A Broker is what "towline serve" runs. One process can hold several, each
// with a data directory of its own.
package towline

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/towline-mq/towline/internal/admin"
	"github.com/towline-mq/towline/internal/config"
	"github.com/towline-mq/towline/internal/core"
	"github.com/towline-mq/towline/internal/engine"
	"github.com/towline-mq/towline/internal/gateway"
)

// Options says how to start a broker. A field that is set beats the
// configuration file, which beats the default.
type Options struct {
	// ConfigFile is the path of a TOML file.
	ConfigFile string
	// Data is the data directory; the default is "towline-data".
	Data string
	// AMQP and HTTP are each a HOST:PORT, where port 0 picks a free one. The
	// defaults are 127.0.0.1:5672 and 127.0.0.1:8672.
	AMQP, HTTP string
	// Name is the broker's name; the default is the host's.
	Name string
	// Logger takes the broker's log; the default is slog.Default().
	Logger *slog.Logger
}

// Broker is a running broker.
type Broker struct {
	amqp, http net.Listener
	web        *http.Server
	admin      *admin.Server
	core       *core.Core
	gateway    *gateway.Gateway

	serving  sync.WaitGroup
	stop     chan struct{}
	stopOnce sync.Once
	done     chan struct{}
	err      error
}

// Start opens the listeners and the data directory, and returns once clients
// are served.
func Start(options Options) (*Broker, error) {
	settings, err := settingsOf(options)
	if err != nil {
		return nil, err
	}
	logger := cmp.Or(options.Logger, slog.Default())
	b := &Broker{admin: admin.New(settings.Name, logger), stop: make(chan struct{}), done: make(chan struct{})}
	// The ports come first, so that one in use leaves the disk untouched.
	if b.amqp, err = listen("AMQP", settings.Listen.AMQP); err != nil {
		return nil, err
	}
	if b.http, err = listen("HTTP", settings.Listen.HTTP); err != nil {
		_ = b.amqp.Close()
		return nil, err
	}
	b.web = &http.Server{
		Handler: b.admin, ErrorLog: slog.NewLogLogger(logger.Handler(), slog.LevelWarn),
		ReadHeaderTimeout: 10 * time.Second, ReadTimeout: time.Minute, IdleTimeout: time.Minute, MaxHeaderBytes: 64 << 10,
	}
	b.serving.Go(func() { _ = b.web.Serve(b.http) })

	limits := settings.Limits
	b.core, err = core.Open(core.Options{
		Directory: settings.Data, Logger: logger, Name: settings.Name, Queues: settings.Queues, Topics: settings.Topics,
		Settings: engine.Settings{Policy: settings.Policies.For},
		Memory: limits.Memory, Disk: limits.Disk, MaxTransactionMessages: limits.MaxTransactionMessages,
	})
	if err != nil {
		b.closeListeners()
		return nil, err
	}
	b.gateway = gateway.New(gateway.Options{
		Core: b.core, Logger: logger, Name: settings.Name,
		MaxMessageSize: limits.MaxMessageSize, LargeMessageSize: limits.LargeMessageSize, MaxHeaderSize: limits.MaxHeaderSize,
		IdleTimeout: limits.IdleTimeout, UploadTimeout: limits.UploadTimeout,
	})
	b.serving.Go(func() { b.gateway.Serve(b.amqp) })
	b.admin.SetCore(b.core)
	go b.supervise()
	logger.Info("ready", "amqp", b.AMQPAddress(), "http", b.HTTPAddress(), "name", settings.Name, "data", settings.Data)
	return b, nil
}

func settingsOf(options Options) (config.Config, error) {
	settings := config.Default()
	if options.ConfigFile != "" {
		var err error
		if settings, err = config.Load(options.ConfigFile); err != nil {
			return settings, err
		}
	}
	settings.Name, settings.Data = cmp.Or(options.Name, settings.Name), cmp.Or(options.Data, settings.Data)
	settings.Listen.AMQP = cmp.Or(options.AMQP, settings.Listen.AMQP)
	settings.Listen.HTTP = cmp.Or(options.HTTP, settings.Listen.HTTP)
	return settings, nil
}

func listen(protocol, address string) (net.Listener, error) {
	listener, err := net.Listen("tcp", address)
	if operation, wrapped := errors.AsType[*net.OpError](err); wrapped {
		err = operation.Err
	}
	if err != nil {
		return nil, fmt.Errorf("cannot listen for %s on %s: %w", protocol, address, err)
	}
	return listener, nil
}

func (b *Broker) supervise() {
	select {
	case <-b.stop:
	case <-b.core.Failed():
	}
	b.admin.SetCore(nil)
	b.gateway.Close()
	b.closeListeners()
	b.err = b.core.Close()
	close(b.done)
}

func (b *Broker) closeListeners() {
	_ = b.web.Close()
	_ = b.http.Close()
	_ = b.amqp.Close()
	b.serving.Wait()
}

// AMQPAddress returns the HOST:PORT that clients connect to.
func (b *Broker) AMQPAddress() string { return b.amqp.Addr().String() }

// HTTPAddress returns the HOST:PORT of the health checks and the operator's API.
func (b *Broker) HTTPAddress() string { return b.http.Addr().String() }

// Done is closed once the broker has stopped: after Close, or by itself because
// its disk failed.
func (b *Broker) Done() <-chan struct{} { return b.done }

// Close disconnects the clients, stores what is pending, and releases the data
// directory. It returns the error that stopped the broker, if one did, and may
// be called again.
func (b *Broker) Close() error {
	b.stopOnce.Do(func() { close(b.stop) })
	<-b.done
	return b.err
}
