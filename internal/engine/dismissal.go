package engine

import "github.com/towline-mq/towline/internal/broker"

// dismissal is the job of answering the blocked sends of a producer, a client, a transaction or a
// destination that has ended. Any that are offered meanwhile get the same answer.
type dismissal struct {
	blocked *blockedSends
	sends   *blockedList
	// client's other answers wait for the job. It is nil for a destination's sends.
	client *Client
}

// firstDismissal is the work that the command itself does, which is usually all.
const firstDismissal = TurnSize / 8

// dismiss answers all the sends of a list, whose owner has ended.
func (b *blockedSends) dismiss(sends *blockedList, client *Client) {
	if sends.Len() > 0 && b.dismissSome(sends, firstDismissal) {
		b.dismissLater(sends, client)
	}
}

// dismissLater is dismiss for a caller that may be in the middle of answering one of the sends.
func (b *blockedSends) dismissLater(sends *blockedList, client *Client) {
	if client != nil {
		client.dismissals++
	}
	b.jobs.add(&dismissal{b, sends, client})
}

func (b *blockedSends) dismissSome(sends *blockedList, limit int) (more bool) {
	for end := b.meter.total + uint64(limit); sends.Len() > 0 && b.meter.total < end; {
		b.meter.spend(blockedSendWork)
		send := sends.first()
		b.answerIfEnded(&send.submission, send.to)
		b.finish(send)
	}
	return sends.Len() > 0
}

func (d *dismissal) advance(limit int) (more bool) {
	if d.blocked.dismissSome(d.sends, limit) {
		return true
	}
	if d.client != nil {
		d.blocked.endDismissal(d.client)
	}
	return false
}

// endDismissal gives the answers that have waited for a client's last dismissal.
func (b *blockedSends) endDismissal(client *Client) {
	client.dismissals--
	if client.dismissals > 0 {
		return
	}
	b.meter.spend(len(client.postponed))
	for _, each := range client.postponed {
		b.notifier.answerWhenApplied(each)
	}
	client.postponed = nil
}

// answerIfEnded answers a send that cannot wait, since something that it belongs to has ended.
func (b *blockedSends) answerIfEnded(send *submission, to *destination) (answered bool) {
	transaction := send.Transaction
	var cause *broker.Error
	switch {
	case send.producer.closed || send.producer.client.gone:
		cause = broker.Refuse(broker.LimitExceeded, "the producer closed while its destination was full")
	case send.serial <= send.producer.givenUpTo && send.producer.givenUpTo > 0:
		cause = broker.Refuse(broker.LimitExceeded,
			"the destination is full (max_messages, max_bytes or limits.memory), and no room was made in time: let its consumers catch up")
	case transaction != nil && transaction.ended:
		cause = broker.Refuse(broker.RolledBack, "the transaction was rolled back")
	case transaction != nil && transaction.failure != nil:
		cause = transaction.errFailed()
	case !to.deleted:
		return false
	case to.owner != nil && (transaction != nil || send.DropsLateReply):
		b.responder.dropReply(send)
		return true
	default:
		cause = broker.Refuse(broker.Deleted, "the %s was deleted", to)
	}
	b.responder.refuse(send, to, cause)
	return true
}
