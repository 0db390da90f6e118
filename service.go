package towline

import (
	"net"
	"strconv"

	"github.com/towline-mq/towline/internal/admin"
	"github.com/towline-mq/towline/internal/admin/api"
	"github.com/towline-mq/towline/internal/core"
	"github.com/towline-mq/towline/internal/gateway"
	"github.com/towline-mq/towline/internal/route"
)

// service is what serves clients from a core: for a single broker's life, or while a member leads.
type service struct {
	broker  *Broker
	core    *core.Core
	gateway *gateway.Gateway
	routes  *route.Manager
}

// startService connects to the targets in the background: clients are served whether or not they answer.
func (b *Broker) startService(running *core.Core) *service {
	b.reloading.Lock()
	defer b.reloading.Unlock()
	settings := b.settings.Load()
	limits := &settings.Limits
	options := gateway.Options{
		Core: running, Logger: b.logger, Name: settings.Name, Authority: b.authority,
		MaxConnections: limits.MaxConnections, MaxSessions: limits.MaxSessions, MaxLinks: limits.MaxLinks,
		MaxMessageSize: limits.MaxMessageSize, LargeMessageSize: limits.LargeMessageSize, MaxHeaderSize: limits.MaxHeaderSize,
		IdleTimeout: limits.IdleTimeout, UploadTimeout: limits.UploadTimeout,
	}
	if b.member != nil {
		options.Alternatives = b.member.Alternatives
	}
	s := &service{broker: b, core: running, gateway: gateway.New(options)}
	s.routes = route.New(route.Options{Core: running, Gateway: s.gateway, Logger: b.logger})
	s.routes.Configure(settings.Routing.Targets)
	b.admin.Attach(admin.Broker{
		Core: running, Connections: s.connections, CloseConnection: s.closeConnection,
		MaxMessageSize: limits.MaxMessageSize, LargeMessageSize: limits.LargeMessageSize, MaxHeaderSize: limits.MaxHeaderSize,
	})
	b.service = s
	return s
}

func (s *service) Admit(socket net.Conn) { s.gateway.Admit(socket) }

// Close returns once nothing uses the core.
func (s *service) Close() {
	b := s.broker
	b.reloading.Lock()
	b.service = nil
	b.reloading.Unlock()
	b.admin.Detach()
	s.routes.Close()
	s.gateway.Close()
}

func (s *service) connections() (all []api.Connection) {
	for _, each := range s.gateway.Connections() {
		all = append(all, api.Connection{
			ID: strconv.FormatUint(each.ID, 10), ClientID: each.ClientID, User: each.User, Address: each.Peer,
			Transport: each.Transport, Sessions: each.Sessions, Links: each.Links, Opened: each.Since.UTC(),
		})
	}
	return all
}

func (s *service) closeConnection(id string) (found bool) {
	number, err := strconv.ParseUint(id, 10, 64)
	return err == nil && s.gateway.CloseConnection(number)
}
