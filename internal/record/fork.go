package record

import "errors"

// Fork is one send that takes several places, each with its own id, duplicate key and ordering group: the
// number of shares, and for each its position and its record as a text. The body has the first position, and
// the others are further ids of the same bytes.
type Fork struct{ Shares []Share }

// Share is a KindPublish, a KindStage or a KindFire record, whose message has the Position.
type Share struct {
	Position uint64
	Record   []byte
}

var errShare = errors.New("a fork has no share, or one that is no send")

func (r *Fork) Append(buffer []byte) []byte {
	e := begin(buffer, KindFork).number(uint64(len(r.Shares)))
	for _, each := range r.Shares {
		e = e.number(each.Position).bytes(each.Record)
	}
	return e
}

// Decode leaves the shares' records in data.
func (r *Fork) Decode(data []byte) error {
	d := fieldsOf(data)
	r.Shares = r.Shares[:0]
	for count := d.number(); count > 0 && d.err == nil; count-- {
		share := Share{Position: d.number(), Record: d.bytes()}
		if kind := KindOf(share.Record); kind != KindPublish && kind != KindStage && kind != KindFire {
			d.fail(errShare)
		}
		r.Shares = append(r.Shares, share)
	}
	if len(r.Shares) == 0 {
		d.fail(errShare)
	}
	return d.err
}
