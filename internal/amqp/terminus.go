package amqp

// Durability is how much of a terminus outlives its link.
type Durability uint32

// The durabilities.
const (
	DurableNone Durability = iota
	DurableConfiguration
	DurableUnsettledState
)

// The expiry policies of a terminus, and the distribution modes of a source.
const (
	ExpiryLinkDetach      Symbol = "link-detach"
	ExpirySessionEnd      Symbol = "session-end"
	ExpiryConnectionClose Symbol = "connection-close"
	ExpiryNever           Symbol = "never"

	DistributionMove Symbol = "move"
	DistributionCopy Symbol = "copy"
)

// Capabilities of connections, termini and coordinators, and keys of properties.
const (
	CapabilityAnonymousRelay    Symbol = "ANONYMOUS-RELAY"
	CapabilityDelayedDelivery   Symbol = "DELAYED_DELIVERY"
	CapabilitySharedSubs        Symbol = "SHARED-SUBS"
	CapabilitySoleConnection    Symbol = "sole-connection-for-container"
	CapabilityQueue             Symbol = "queue"
	CapabilityTopic             Symbol = "topic"
	CapabilityTemporaryQueue    Symbol = "temporary-queue"
	CapabilityTemporaryTopic    Symbol = "temporary-topic"
	CapabilityShared            Symbol = "shared"
	CapabilityGlobal            Symbol = "global"
	CapabilityLocalTransactions Symbol = "amqp:local-transactions"

	PropertyEstablishmentFailed Symbol = "amqp:connection-establishment-failed"
	PropertyFailoverServers     Symbol = "failover-server-list"
	PropertySolePolicy          Symbol = "sole-connection-enforcement-policy"
	PropertyLifetimePolicy      Symbol = "lifetime-policy"
)

// Source is the end of a link that messages come from.
type Source struct {
	Address               string // empty for null
	Durable               Durability
	ExpiryPolicy          Symbol // an absent one is read as ExpirySessionEnd
	TimeoutSeconds        uint32
	Dynamic               bool
	DynamicNodeProperties Fields
	DistributionMode      Symbol
	Filter                Fields // the values are normally Described: tell them apart by Code, not by key
	DefaultOutcome        State
	Outcomes              []Symbol
	Capabilities          []Symbol
}

// Target is the end of a link that messages go to.
type Target struct {
	Address               string // empty for null
	Durable               Durability
	ExpiryPolicy          Symbol // an absent one is read as ExpirySessionEnd
	TimeoutSeconds        uint32
	Dynamic               bool
	DynamicNodeProperties Fields
	Capabilities          []Symbol
}

// Coordinator is the target of a link that declares and discharges transactions.
type Coordinator struct{ Capabilities []Symbol }

func (s *Source) append(b []byte) ([]byte, error) {
	var w fieldWriter
	w.begin(b, DescriptorSource)
	w.string(s.Address)
	w.uintIf(s.Durable != DurableNone, uint32(s.Durable))
	w.symbol(s.ExpiryPolicy)
	w.uintIf(s.TimeoutSeconds != 0, s.TimeoutSeconds)
	w.flag(s.Dynamic)
	w.fields(s.DynamicNodeProperties)
	w.symbol(s.DistributionMode)
	w.fields(s.Filter)
	w.state(&s.DefaultOutcome)
	w.symbols(s.Outcomes)
	w.symbols(s.Capabilities)
	return w.end(), w.err
}

func (t *Target) append(b []byte) ([]byte, error) {
	var w fieldWriter
	w.begin(b, DescriptorTarget)
	w.string(t.Address)
	w.uintIf(t.Durable != DurableNone, uint32(t.Durable))
	w.symbol(t.ExpiryPolicy)
	w.uintIf(t.TimeoutSeconds != 0, t.TimeoutSeconds)
	w.flag(t.Dynamic)
	w.fields(t.DynamicNodeProperties)
	w.symbols(t.Capabilities)
	return w.end(), w.err
}

func (t *Coordinator) append(b []byte) []byte {
	var w fieldWriter
	w.begin(b, DescriptorCoordinator)
	w.symbols(t.Capabilities)
	return w.end()
}

func (c *Cursor) expiryPolicy() Symbol {
	if policy := c.symbol(); policy != "" {
		return policy
	}
	return ExpirySessionEnd
}

func (c *Cursor) source() *Source {
	if c.Null() {
		return nil
	}
	list := c.composite(DescriptorSource)
	s := &Source{
		Address: list.Text(), Durable: Durability(list.Uint()), ExpiryPolicy: list.expiryPolicy(),
		TimeoutSeconds: list.Uint(), Dynamic: list.Bool(), DynamicNodeProperties: list.fields(),
		DistributionMode: list.symbol(), Filter: list.fields(),
	}
	list.state(&s.DefaultOutcome)
	s.DefaultOutcome = s.DefaultOutcome.Clone()
	s.Outcomes, s.Capabilities = list.symbols(), list.symbols()
	c.Fail(list.err)
	return s
}

func (c *Cursor) target() (target *Target, coordinator *Coordinator) {
	if c.Null() {
		return nil, nil
	}
	descriptor := c.Descriptor()
	list := c.List()
	switch descriptor {
	case DescriptorTarget:
		target = &Target{
			Address: list.Text(), Durable: Durability(list.Uint()), ExpiryPolicy: list.expiryPolicy(),
			TimeoutSeconds: list.Uint(), Dynamic: list.Bool(), DynamicNodeProperties: list.fields(),
			Capabilities: list.symbols(),
		}
	case DescriptorCoordinator:
		coordinator = &Coordinator{Capabilities: list.symbols()}
	default:
		c.Fail(ErrType)
	}
	c.Fail(list.err)
	return target, coordinator
}
