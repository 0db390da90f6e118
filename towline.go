// Package towline embeds the Towline message broker in a Go program or test.
//
// A Broker is what "towline serve" runs. One process can hold several, each
// with a data directory of its own.
package towline

import (
	"cmp"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"sync/atomic"

	"github.com/towline-mq/towline/internal/admin"
	"github.com/towline-mq/towline/internal/auth"
	"github.com/towline-mq/towline/internal/cluster"
	"github.com/towline-mq/towline/internal/core"
	"github.com/towline-mq/towline/internal/headroom"
	"github.com/towline-mq/towline/internal/listener"
	"github.com/towline-mq/towline/internal/transport"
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
	// AdvertisedAMQP is the HOST:PORT that clients dial to reach AMQP, where a port mapping or a load balancer makes that another.
	AdvertisedAMQP string
	// Name is the broker's name; the default is the host's.
	Name string
	// AllowAnonymous lets a broker without users listen beyond loopback.
	AllowAnonymous bool
	// Logger takes the broker's log; the default is slog.Default().
	Logger *slog.Logger
}

// Broker is a running broker.
type Broker struct {
	options    Options
	logger     *slog.Logger
	settings   atomic.Pointer[settings]
	authority  *auth.Authority
	protocols  listener.Protocols
	ports      ports
	webSockets atomic.Pointer[transport.WebSocketListener]
	web        *http.Server
	admin      *admin.Server
	// member is nil in a single broker.
	member *cluster.Member

	// reloading orders reloads, and the starts and stops between them.
	reloading sync.Mutex
	service   *service
	stopping  bool

	// admitting waits for the listeners of clients, and serving for the HTTP ones.
	admitting, serving sync.WaitGroup
	doors              []net.Listener

	stop     chan struct{}
	stopOnce sync.Once
	done     chan struct{}
	err      error
}

// Start opens the listeners and the data directory, and returns once clients
// are served. A member of a cluster needs the others for that, so Start returns
// once it listens, and its /readyz says when it serves.
func Start(options Options) (*Broker, error) {
	read, err := readConfig(options)
	if err != nil {
		return nil, err
	}
	settings, err := prepare(read)
	if err != nil {
		return nil, err
	}
	headroom.NoteLimit(settings.Limits.Memory)
	logger := cmp.Or(options.Logger, slog.Default())
	b := &Broker{admin: admin.New(settings.Name, logger), stop: make(chan struct{}), done: make(chan struct{})}
	b.options, b.logger, b.authority = options, logger, auth.NewAuthority(settings.access, logger)
	b.settings.Store(settings)
	b.protocols = b.newProtocols(settings)
	settings.warn(logger)
	// The ports come first, so that one in use leaves the disk untouched.
	if err = b.ports.open(&settings.Config); err == nil && b.ports.cluster != nil {
		b.member, err = b.newMember(settings)
	}
	if err != nil {
		b.ports.close()
		return nil, err
	}
	if b.member != nil {
		b.admin.Join(b.member)
		b.serveHTTP()
		b.serveClients(b.member.Admit)
		b.logPorts("listening")
		b.member.Start()
		go b.superviseMember()
		return b, nil
	}
	b.serveHTTP()
	running, err := core.Open(b.coreOptions(settings))
	if err != nil {
		b.closeListeners()
		return nil, err
	}
	alone := b.startService(running)
	b.serveClients(alone.Admit)
	go b.supervise(alone)
	b.logPorts("ready")
	return b, nil
}

func (b *Broker) coreOptions(settings *settings) core.Options {
	limits := &settings.Limits
	return core.Options{
		Directory: settings.Data, Logger: b.logger, Name: settings.Name, Settings: settings.core,
		Memory: limits.Memory, Disk: limits.Disk, MaxTransactionMessages: limits.MaxTransactionMessages,
		Progress: b.admin.NoteRecovery,
	}
}

func (b *Broker) logPorts(event string) {
	settings := b.settings.Load()
	var ports []any
	for _, each := range b.ports.each(&settings.Config) {
		ports = append(ports, each.key, addressOf(*each.listener))
	}
	b.logger.Info(event, append(ports, "name", settings.Name, "data", settings.Data)...)
}

func (b *Broker) supervise(alone *service) {
	b.awaitStop(alone.core.Failed())
	b.closeClientPorts()
	alone.Close()
	b.closeListeners()
	b.err = alone.core.Close()
	close(b.done)
}

func (b *Broker) awaitStop(failed <-chan struct{}) {
	select {
	case <-b.stop:
	case <-failed:
	}
	b.reloading.Lock()
	defer b.reloading.Unlock()
	b.stopping = true
}

// AMQPAddress returns the HOST:PORT that clients connect to.
func (b *Broker) AMQPAddress() string { return addressOf(b.ports.amqp) }

// HTTPAddress returns the HOST:PORT of the health checks and the operator's API.
func (b *Broker) HTTPAddress() string { return addressOf(b.ports.http) }

// AMQPSAddress is AMQPAddress for TLS, or "" if listen.amqps is not set.
func (b *Broker) AMQPSAddress() string { return addressOf(b.ports.amqps) }

// HTTPSAddress is HTTPAddress for TLS, or "" if listen.https is not set.
func (b *Broker) HTTPSAddress() string { return addressOf(b.ports.https) }

// Done is closed once the broker has stopped: after Close, or by itself because
// its disk failed, or it cannot be a member of its cluster.
func (b *Broker) Done() <-chan struct{} { return b.done }

// Close disconnects the clients, stores what is pending, and releases the data
// directory. It returns the error that stopped the broker, if one did, and may
// be called again.
func (b *Broker) Close() error {
	b.stopOnce.Do(func() { close(b.stop) })
	<-b.done
	return b.err
}
