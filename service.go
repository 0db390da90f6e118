package towline

import (
	"net"

	"github.com/towline-mq/towline/internal/admin"
	"github.com/towline-mq/towline/internal/core"
	"github.com/towline-mq/towline/internal/gateway"
	"github.com/towline-mq/towline/internal/listener"
	"github.com/towline-mq/towline/internal/route"
)

// service is what serves clients from a core: for a single broker's life, or while a member leads.
type service struct {
	broker   *Broker
	core     *core.Core
	gateway  *gateway.Gateway
	listener *listener.Listener
	routes   *route.Manager
}

// startService connects to the targets in the background: clients are served whether or not they answer.
func (b *Broker) startService(running *core.Core) *service {
	b.reloading.Lock()
	defer b.reloading.Unlock()
	settings := b.settings.Load()
	limits := &settings.Limits
	s := &service{broker: b, core: running}
	s.gateway = gateway.New(gateway.Options{
		Core: running, Logger: b.logger, Authority: b.authority, Member: b.member != nil, MaxConnections: limits.MaxConnections,
		MaxMessageSize: limits.MaxMessageSize, LargeMessageSize: limits.LargeMessageSize, MaxHeaderSize: limits.MaxHeaderSize,
		IdleTimeout: limits.IdleTimeout, UploadTimeout: limits.UploadTimeout,
	})
	s.listener = listener.New(s.gateway, b.protocols, b.logger)
	s.routes = route.New(route.Options{Name: settings.Name, Core: running, Gateway: s.gateway, Logger: b.logger})
	s.routes.Configure(settings.Routing.Targets)
	b.admin.Attach(admin.Broker{Core: running, Gateway: s.gateway})
	b.service = s
	return s
}

func (s *service) Admit(socket net.Conn) { s.listener.Admit(socket) }

// Close returns once nothing uses the core.
func (s *service) Close() {
	b := s.broker
	b.reloading.Lock()
	b.service = nil
	b.reloading.Unlock()
	b.admin.Detach()
	s.routes.Close()
	s.listener.Close()
}
