package towline

import (
	"net/url"

	amqpfront "github.com/towline-mq/towline/internal/frontend/amqp"
	openwirefront "github.com/towline-mq/towline/internal/frontend/openwire"
	rocketmqfront "github.com/towline-mq/towline/internal/frontend/rocketmq"
	stompfront "github.com/towline-mq/towline/internal/frontend/stomp"
	"github.com/towline-mq/towline/internal/listener"
	"github.com/towline-mq/towline/internal/route"
	"github.com/towline-mq/towline/internal/transport"
)

// newProtocols returns all that clients may speak, on any port. None of their settings changes by a reload.
func (b *Broker) newProtocols(settings *settings) listener.Protocols {
	limits := &settings.Limits
	return listener.Protocols{
		&amqpfront.Protocol{
			ContainerID: settings.Name, Authority: b.authority, Alternatives: b.alternatives, Extension: route.Extension{},
			MaxSessions: limits.MaxSessions, MaxLinks: limits.MaxLinks, IdleTimeout: limits.IdleTimeout,
		},
		&stompfront.Protocol{MaxSubscriptions: limits.MaxLinks},
		&openwirefront.Protocol{BrokerName: settings.Name, MaxSessions: limits.MaxSessions, MaxLinks: limits.MaxLinks},
		&rocketmqfront.Protocol{Advertised: settings.advertised(), MaxLinks: limits.MaxLinks},
	}
}

// alternatives returns where a cluster's other members take such a client.
func (b *Broker) alternatives(origin transport.Origin) []*url.URL {
	if b.member == nil {
		return nil
	}
	return b.member.Alternatives(origin)
}
