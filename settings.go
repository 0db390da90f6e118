package towline

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"log/slog"
	"maps"
	"time"

	"github.com/towline-mq/towline/internal/auth"
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/config"
	"github.com/towline-mq/towline/internal/core"
	"github.com/towline-mq/towline/internal/engine"
	"github.com/towline-mq/towline/internal/transport"
)

// settings is a configuration with all that it names read and checked, so that applying it cannot fail.
type settings struct {
	config.Config
	tls    *tls.Config
	access auth.Rules
	core   core.Settings
}

// CheckConfig reports what would keep Start from using the configuration that options gives, and logs what
// Start would warn of. It opens neither a port nor the data directory.
func CheckConfig(options Options) error {
	read, err := readConfig(options)
	if err != nil {
		return err
	}
	checked, err := prepare(read)
	if err == nil {
		checked.warn(cmp.Or(options.Logger, slog.Default()))
	}
	return err
}

func readConfig(options Options) (read config.Config, err error) {
	read = config.Default()
	if options.ConfigFile != "" {
		if read, err = config.Load(options.ConfigFile); err != nil {
			return read, err
		}
	}
	read.Name, read.Data = cmp.Or(options.Name, read.Name), cmp.Or(options.Data, read.Data)
	read.Listen.AMQP, read.Listen.HTTP = cmp.Or(options.AMQP, read.Listen.AMQP), cmp.Or(options.HTTP, read.Listen.HTTP)
	read.AllowAnonymous = read.AllowAnonymous || options.AllowAnonymous
	if options.AdvertisedAMQP != "" {
		read.Listen.AdvertisedAMQP, err = config.CheckAdvertised(options.AdvertisedAMQP)
		if err != nil {
			return read, fmt.Errorf("the advertised AMQP address %w", err)
		}
	}
	return read, nil
}

func prepare(read config.Config) (*settings, error) {
	if err := read.CheckMembership(); err != nil {
		return nil, err
	}
	prepared := &settings{Config: read, access: read.Rules()}
	prepared.core = core.Settings{Queues: read.Queues, Topics: read.Topics, Settings: engine.Settings{
		Policy: read.Policies.For, PolicyRules: len(read.Policies.Ascending()), TakesLetters: read.Policies.TakesLetters,
		Routing: routingOf(&read), MaxDestinations: read.Limits.MaxDestinations,
	}}
	for _, each := range new(ports).each(&read) {
		if _, err := each.resolve(&read); err != nil {
			return nil, err
		}
	}
	var err error
	if prepared.tls, err = read.LoadTLS(); err != nil {
		return nil, err
	}
	return prepared, nil
}

func (s *settings) advertised() transport.Advertised {
	addresses := transport.Advertised{"amqp": s.Listen.AdvertisedAMQP, "amqps": s.Listen.AdvertisedAMQPS}
	maps.DeleteFunc(addresses, func(_, address string) bool { return address == "" })
	return addresses
}

func routingOf(read *config.Config) engine.Routing {
	routing := engine.Routing{Topics: read.Routing.Topics, ErrorQueue: read.Routing.ErrorQueue, ReplyBacklog: read.BacklogOf(config.Target{})}
	for _, target := range read.Routing.Targets {
		routing.Targets = append(routing.Targets, engine.Target{
			Name: target.Name, MaxBacklog: read.BacklogOf(target), Topics: target.Topics, Queues: target.Queues,
		})
	}
	return routing
}

// warn logs what is allowed but probably not meant.
func (s *settings) warn(logger *slog.Logger) {
	warnOfNames(logger, broker.Queue, s.Queues)
	warnOfNames(logger, broker.Topic, s.Topics)
	for _, warning := range s.Warnings {
		logger.Warn(warning)
	}
	_, hasRole := s.Roles[auth.AnonymousName]
	switch {
	case s.AllowAnonymous && s.access.Anonymous == nil:
		logger.Warn(`allow_anonymous lets nobody in: beside users it needs a [[role]] named "anonymous"`)
	case hasRole && s.access.Anonymous == nil:
		logger.Warn(`the role "anonymous" lets nobody in without allow_anonymous = true`)
	case s.AllowAnonymous && !hasRole:
		logger.Warn("allow_anonymous is set and there are no users: anyone who reaches the broker may do everything")
	}
	if s.Listen.AdvertisedAMQPS != "" && s.Listen.AMQPS == "" {
		logger.Warn("listen.advertised_amqps has no effect without listen.amqps")
	}
	const shortSecret = 16
	for _, user := range s.Users {
		if user.CertificateName != "" && s.TLS.ClientCAFile == "" {
			logger.Warn("a user's certificate_name has no effect without tls.client_ca_file", "user", user.Name)
		}
		if user.SecretKey != "" && len(user.SecretKey) < shortSecret {
			logger.Warn("a user's secret_key is short, and whoever sees one signed request can try guesses offline: use 16 or more random characters", "user", user.Name)
		}
	}
	if members := len(s.Cluster.Members); members > 0 && len(s.Cluster.Secret) < shortSecret {
		logger.Warn("cluster.secret is short, and whoever reaches the cluster's port can try guesses offline: use 16 or more random characters")
	}
	if s.tls != nil {
		if leaf := s.tls.Certificates[0].Leaf; leaf != nil && time.Until(leaf.NotAfter) < 0 {
			logger.Warn("the certificate has expired, so clients will refuse it", "file", s.TLS.CertFile, "expired", leaf.NotAfter)
		}
	}
}

// warnOfNames points out the declared destinations whose names mean something else in a client's address.
func warnOfNames(logger *slog.Logger, kind broker.Kind, names []string) {
	for _, name := range names {
		read, refusal := broker.ParseAddress(name, kind)
		if refusal != nil || read != (broker.Address{Kind: kind, Name: name}) {
			logger.Warn("clients read a declared name as a composite, as having options, or as reserved: move its messages to another",
				"kind", kind.String(), "name", name)
		}
	}
}
