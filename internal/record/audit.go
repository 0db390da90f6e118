package record

import "github.com/towline-mq/towline/internal/broker"

// Audit is what a send's record changes in the table of producers' sequences: sequence, producer, the
// number of forgotten producers, and each of those. A producer is 16 bytes.
type Audit struct {
	// Sequence is 0 if the send is not audited.
	Sequence uint64
	Producer broker.ProducerID
	// Forgotten has the producers that left the table since the last audit. They go before Sequence is added.
	Forgotten []broker.ProducerID
}

func (e encoder) audit(a *Audit) encoder {
	e = append(e.number(a.Sequence), a.Producer[:]...).number(uint64(len(a.Forgotten)))
	for _, each := range a.Forgotten {
		e = append(e, each[:]...)
	}
	return e
}

func (d *decoder) audit(a *Audit) {
	a.Sequence = d.number()
	a.Producer = broker.ProducerID(d.broker())
	a.Forgotten = a.Forgotten[:0]
	for count := d.number(); count > 0 && d.err == nil; count-- {
		a.Forgotten = append(a.Forgotten, broker.ProducerID(d.broker()))
	}
}

// Audited is a producer in a checkpoint, with the sequences of its stored sends.
type Audited struct {
	Producer  broker.ProducerID
	Sequences Spans
}

// Audits writes the table of producers' sequences, in order.
func (w *CheckpointWriter) Audits(producers []Audited) {
	for len(producers) > 0 {
		block := w.beginSupplement(supplementAudits)
		for len(producers) > 0 && len(block) < BlockSize {
			block = append(block, producers[0].Producer[:]...).spans(producers[0].Sequences)
			producers = producers[1:]
		}
		w.write(block)
	}
}
