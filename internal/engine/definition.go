package engine

// definition is what is logged of a destination.
type definition struct {
	id     uint64
	kind   Kind
	name   string
	paused bool
	// topic is a subscription's topic or pattern, or the destination whose
	// messages a relay or an outbox carries.
	topic   string
	carries Kind
	target  string // an outbox's route
	// Subscriptions.
	selector string
	shared   bool
	// With no-local, the client id whose messages stay out.
	noLocalID string
}

func (e encoder) definition(d *definition) encoder {
	return e.number(d.id).number(uint64(d.kind)).text(d.name).text(d.topic).text(d.selector).flag(d.shared).text(d.noLocalID).
		flag(d.paused).number(uint64(d.carries)).text(d.target)
}

func (d *decoder) definition() definition {
	return definition{
		id: d.number(), kind: Kind(d.number()), name: d.text(),
		topic: d.text(), selector: d.text(), shared: d.flag(), noLocalID: d.text(),
		paused: d.flag(), carries: Kind(d.number()), target: d.text(),
	}
}
