package towline

import (
	"errors"
	"strings"

	"github.com/towline-mq/towline/internal/config"
)

// Reload reads the configuration file again, with the files that it names, and applies its users, roles,
// certificates, policies, queues, topics, routes and other members. A removed user is disconnected. Changed keys that need
// a restart are named in the log.
//
// If it returns an error, which it also logs, nothing has changed.
func (b *Broker) Reload() error {
	b.reloading.Lock()
	defer b.reloading.Unlock()
	next, ignored, err := b.nextSettings()
	if err != nil {
		b.logger.Warn("did not reload, and nothing has changed", "error", err)
		return err
	}
	b.apply(next)
	if b.member != nil {
		if err := b.member.AwaitConfiguration(); err != nil {
			b.logger.Warn("the change applies on this member alone for now", "cause", err)
		}
	}
	next.warn(b.logger)
	if len(ignored) > 0 {
		b.logger.Warn("these keys have changed, and need a restart", "keys", strings.Join(ignored, ","))
	}
	b.logger.Info("reloaded", "file", b.options.ConfigFile, "users", len(next.Users))
	return nil
}

func (b *Broker) nextSettings() (next *settings, ignored []string, err error) {
	if b.stopping {
		return nil, nil, errors.New("the broker has stopped")
	}
	if b.options.ConfigFile == "" {
		return nil, nil, errors.New("the broker was started without a configuration file")
	}
	read, err := readConfig(b.options)
	if err != nil {
		return nil, nil, err
	}
	running := b.settings.Load()
	// A file that is caught half written must not open the broker, even on loopback, where a proxy may lead.
	if len(running.Users) > 0 && len(read.Users) == 0 && !read.AllowAnonymous {
		return nil, nil, errors.New("the file has no users left, which would let anyone in; set allow_anonymous = true if that is meant")
	}
	ignored = keepFixed(&read, &running.Config)
	next, err = prepare(read)
	return next, ignored, err
}

// keepFixed gives next the running values of the keys that need a restart, and names those that differed.
func keepFixed(next, running *config.Config) (changed []string) {
	listen, limits := &next.Listen, &next.Limits
	keep(&changed, "name", &next.Name, running.Name)
	keep(&changed, "data", &next.Data, running.Data)
	keep(&changed, "listen.amqp", &listen.AMQP, running.Listen.AMQP)
	keep(&changed, "listen.http", &listen.HTTP, running.Listen.HTTP)
	keep(&changed, "listen.amqps", &listen.AMQPS, running.Listen.AMQPS)
	keep(&changed, "listen.https", &listen.HTTPS, running.Listen.HTTPS)
	keep(&changed, "listen.advertised_amqp", &listen.AdvertisedAMQP, running.Listen.AdvertisedAMQP)
	keep(&changed, "listen.advertised_amqps", &listen.AdvertisedAMQPS, running.Listen.AdvertisedAMQPS)
	keep(&changed, "listen.cluster", &listen.Cluster, running.Listen.Cluster)
	keep(&changed, "cluster.secret", &next.Cluster.Secret, running.Cluster.Secret)
	keep(&changed, "cluster.election_timeout", &next.Cluster.ElectionTimeout, running.Cluster.ElectionTimeout)
	if next.Cluster.Members[next.Name] != running.Cluster.Members[next.Name] || len(running.Cluster.Members) == 0 && len(next.Cluster.Members) > 0 {
		changed, next.Cluster.Members = append(changed, "cluster.members"), running.Cluster.Members
	}
	keep(&changed, "limits.memory", &limits.Memory, running.Limits.Memory)
	keep(&changed, "limits.disk", &limits.Disk, running.Limits.Disk)
	keep(&changed, "limits.max_message_size", &limits.MaxMessageSize, running.Limits.MaxMessageSize)
	keep(&changed, "limits.large_message_size", &limits.LargeMessageSize, running.Limits.LargeMessageSize)
	keep(&changed, "limits.max_header_size", &limits.MaxHeaderSize, running.Limits.MaxHeaderSize)
	keep(&changed, "limits.max_transaction_messages", &limits.MaxTransactionMessages, running.Limits.MaxTransactionMessages)
	keep(&changed, "limits.max_connections", &limits.MaxConnections, running.Limits.MaxConnections)
	keep(&changed, "limits.max_sessions", &limits.MaxSessions, running.Limits.MaxSessions)
	keep(&changed, "limits.max_links", &limits.MaxLinks, running.Limits.MaxLinks)
	keep(&changed, "limits.idle_timeout", &limits.IdleTimeout, running.Limits.IdleTimeout)
	keep(&changed, "limits.upload_timeout", &limits.UploadTimeout, running.Limits.UploadTimeout)
	return changed
}

func keep[T comparable](changed *[]string, key string, next *T, running T) {
	if *next != running {
		*changed, *next = append(*changed, key), running
	}
}

func (b *Broker) apply(next *settings) {
	b.settings.Store(next)
	b.authority.SetRules(next.access)
	if b.member != nil {
		b.member.Configure(next.Cluster.Members, next.core, next.Fingerprint())
	} else {
		b.service.core.Configure(next.core)
	}
	if b.service != nil {
		b.service.gateway.Reauthorize()
		b.service.routes.Configure(next.Routing.Targets)
	}
}
