package towline

import (
	"strconv"

	"github.com/towline-mq/towline/internal/admin"
	"github.com/towline-mq/towline/internal/admin/api"
	"github.com/towline-mq/towline/internal/config"
)

// attachAdmin gives the operator's API the running parts, which makes the broker ready.
func (b *Broker) attachAdmin(limits *config.Limits) {
	b.admin.Attach(admin.Broker{
		Core: b.core, Connections: b.connections, CloseConnection: b.closeConnection,
		MaxMessageSize: limits.MaxMessageSize, LargeMessageSize: limits.LargeMessageSize, MaxHeaderSize: limits.MaxHeaderSize,
	})
}

func (b *Broker) connections() (all []api.Connection) {
	for _, each := range b.gateway.Connections() {
		all = append(all, api.Connection{
			ID: strconv.FormatUint(each.ID, 10), ClientID: each.ClientID, User: each.User, Address: each.Peer,
			Transport: each.Transport, Sessions: each.Sessions, Links: each.Links, Opened: each.Since.UTC(),
		})
	}
	return all
}

func (b *Broker) closeConnection(id string) (found bool) {
	number, err := strconv.ParseUint(id, 10, 64)
	return err == nil && b.gateway.CloseConnection(number)
}
