package engine

import (
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/policy"
)

// Configure replaces the settings that can change while the broker runs. A destination takes its
// new policy when it is next used, or else in one of the Steps that follow: see Reloading.
func (e *Engine) Configure(settings Settings) {
	forwarded := len(e.Routing.Targets) > 0
	e.Settings = settings
	e.catalog.version++
	e.policies.reload(forwarded || len(settings.Routing.Targets) > 0)
	e.routes.configure()
	e.returns.configure()
}

// Reloading reports whether some destinations have yet to take the policies of the last Configure.
func (e *Engine) Reloading() bool { return e.policies.reloading }

// policies gives the destinations their policies. After a reload it passes over them as a job. Whoever
// uses a destination that the job has not reached calls refreshPolicy first, or reads through rules.
type policies struct {
	settings *Settings
	meter    *meter
	jobs     *jobs
	catalog  *catalog

	// version counts the reloads.
	version   uint64
	reloading bool
	// next is the least id that the job has yet to visit.
	next uint64
	// routed says that the broker has targets, or had some before the reload.
	routed bool
}

func (p *policies) reload(routed bool) {
	p.version++
	p.next = 0
	p.routed = routed || (p.reloading && p.routed)
	if !p.reloading {
		p.reloading = true
		p.jobs.add(p)
	}
}

func (p *policies) advance(limit int) (more bool) {
	for end := p.meter.total + uint64(limit); p.meter.total < end; {
		id, each, found := p.catalog.byID.Seek(p.next)
		if !found {
			p.reloading = false
			return false
		}
		p.next = id + 1
		p.meter.spend(1)
		each.refreshPolicy()
		if b := each.asBacklog(); b != nil && p.dependsOnRoutes(b) {
			b.wake()
		}
	}
	return true
}

// dependsOnRoutes reports whether the routing settings may change what becomes of a backlog, whatever its policy.
func (p *policies) dependsOnRoutes(b *backlog) bool {
	if b.isOutbound() {
		return true
	}
	_, unclaimed := p.catalog.unclaimed.Get(b.ID)
	return unclaimed && p.routed
}

// enrol gives a new destination its policy.
func (p *policies) enrol(added *destination) {
	added.policies = p
	added.policyVersion = p.version
	added.setPolicy(p.lookUp(added))
}

// renew leaves a destination alone if its policy is the same as before.
func (p *policies) renew(stale *destination) {
	stale.policyVersion = p.version
	if rules := p.lookUp(stale); rules != stale.policy {
		stale.setPolicy(rules)
	}
}

func (p *policies) lookUp(of *destination) policy.Policy {
	// A policy is copied and compared, and each rule matches a pattern.
	p.meter.spend(4 + p.settings.PolicyRules/2)
	if of.Kind == broker.Timetable {
		// The address's policy applies to the copies.
		return policy.Policy{}
	}
	rules := p.settings.Policy(of.address())
	if plain := of.asBacklog().asPlain(); plain != nil {
		rules = withOptions(rules, plain.options)
	}
	if of.carriesReplies() {
		// Temporary destinations share it, and each has keys and limits of its own.
		rules.DuplicateWindow, rules.MaxMessages, rules.MaxBytes = 0, 0, 0
	}
	return rules
}

// refreshPolicy brings a destination up to date with the last reload. Its queue must not be running.
func (d *destination) refreshPolicy() {
	if d.policies != nil && d.policyVersion != d.policies.version && !d.deleted {
		d.policies.renew(d)
	}
}

// rules returns the destination's policy, as of the last reload.
func (d *destination) rules() *policy.Policy {
	d.refreshPolicy()
	return &d.policy
}
