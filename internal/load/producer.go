package load

import (
	"fmt"
	"time"

	"github.com/towline-mq/towline/internal/amqp"
)

// producer keeps its window of unconfirmed messages full.
type producer struct {
	connection
	number   int64
	quota    int64
	template *template
	link     *amqp.Link

	sending   bool
	sent      int64
	confirmed int64
	fresh     []time.Duration // the latencies of confirmations that the tally lacks
}

func newProducer(r *run, number int) *producer {
	p := &producer{number: int64(number), quota: maxCount, template: newTemplate(&r.Workload, origin{r.id, uint32(number)})}
	p.run, p.name = r, fmt.Sprintf("producer %d", number+1)
	producers := int64(r.Producers)
	if r.Count > 0 {
		p.quota = (r.Count + producers - 1 - p.number) / producers
	}
	return p
}

func (p *producer) attach(session *amqp.Session) (err error) {
	p.link, err = session.Attach(amqp.Attach{
		Name:   p.name,
		Role:   amqp.Sender,
		Source: &amqp.Source{Outcomes: []amqp.Symbol{amqp.Accepted.Symbol(), amqp.Rejected.Symbol()}},
		Target: &amqp.Target{Address: p.run.Address, Capabilities: p.run.capabilities()},
	})
	return err
}

// OnDisposition finds the message's send time in its token.
func (p *producer) OnDisposition(link *amqp.Link, update *amqp.Update) {
	switch state := &update.State; {
	case state.Outcome == amqp.Accepted:
		if !update.Settled {
			link.Settle(update.ID, *state)
		}
		p.fresh = append(p.fresh, p.readAt-time.Duration(update.Token))
	case state.Error != nil:
		p.run.fail(fmt.Errorf("refused: the broker rejected a message of %s: %w", p.name, state.Error))
	case update.Settled || state.Outcome.Terminal():
		p.run.fail(fmt.Errorf("refused: the broker answered a message of %s with the outcome %q", p.name, state.Outcome))
	}
}

func (p *producer) advance() {
	p.confirmed += int64(len(p.fresh))
	sentBefore, wasSending := p.sent, p.sending
	if p.sending {
		p.send()
	}
	if p.sent == sentBefore && p.sending == wasSending && len(p.fresh) == 0 {
		return
	}
	p.run.update(func(t *tally) {
		t.sent[p.number] = p.sent
		t.totalSent += p.sent - sentBefore
		if p.sending != wasSending {
			t.finishedProducers++
		}
		for _, latency := range p.fresh {
			t.confirmation.add(latency)
		}
		if len(p.fresh) > 0 {
			t.confirmed, t.lastAt = t.confirmed+int64(len(p.fresh)), max(t.lastAt, p.readAt)
		}
	})
	p.fresh = p.fresh[:0]
}

// send queues no more than one write takes, so that a message's time is close to when it leaves.
func (p *producer) send() {
	r := p.run
	now := r.clock()
	delivery := amqp.Delivery{Head: p.template.head, Payload: [3][]byte{r.filler}}
	room := min(p.quota-p.sent, int64(r.InFlight)-(p.sent-p.confirmed), int64(p.link.Credit()))
	for ; room > 0 && p.link.QueuedSize() < amqp.DefaultRoundSize; room-- {
		due := now
		if r.Rate > 0 {
			due = r.startedAt + time.Duration(float64(p.sent*int64(r.Producers)+p.number)/r.Rate*float64(time.Second))
		}
		if r.Duration > 0 && due-r.startedAt >= r.Duration && p.sent > 0 {
			p.quota = p.sent
			break
		}
		if due > now {
			break
		}
		p.template.patch(uint32(p.sent), due)
		delivery.Token = uint64(due)
		if err := p.link.Send(&delivery); err != nil {
			r.fail(fmt.Errorf("%s: %w", p.name, err))
			return
		}
		p.sent++
	}
	p.sending = p.sent < p.quota
}
