package towline

import (
	"github.com/towline-mq/towline/internal/config"
	"github.com/towline-mq/towline/internal/engine"
	"github.com/towline-mq/towline/internal/route"
)

func routingOf(read *config.Config) engine.Routing {
	routing := engine.Routing{Topics: read.Routing.Topics, ErrorQueue: read.Routing.ErrorQueue}
	for _, target := range read.Routing.Targets {
		routing.Targets = append(routing.Targets, engine.Target{Name: target.Name, MaxBacklog: read.BacklogOf(target)})
	}
	return routing
}

// startRoutes connects to the targets in the background: clients are served whether or not they answer.
func (b *Broker) startRoutes(targets []config.Target) {
	b.routes = route.New(route.Options{Core: b.core, Gateway: b.gateway, Logger: b.logger})
	b.routes.Configure(targets)
}
