package record

// Fire is one time of a scheduled message. It moves the schedule on and sends the copy, so no crash can
// do one without the other: timetable, position, next, fired, and if anything is sent, shares blob and the publication.
type Fire struct {
	Timetable, Position uint64
	// Next is the schedule's next time, or 0 if it ends.
	Next int64
	// Fired counts its times so far.
	Fired uint32
	// Sends says that the record has a body, which is that of the Copy.
	Sends bool
	// SharesBlob says that the body is a head, and that the rest is in the scheduled message's blob.
	SharesBlob bool
	Copy       Publication
}

func (r *Fire) Append(buffer []byte) []byte {
	e := begin(buffer, KindFire).number(r.Timetable).number(r.Position).signed(r.Next).number(uint64(r.Fired)).flag(r.Sends)
	if r.Sends {
		e = e.flag(r.SharesBlob).publication(&r.Copy)
	}
	return e
}

func (r *Fire) Decode(data []byte) error {
	d := fieldsOf(data)
	*r = Fire{
		Timetable: d.number(), Position: d.number(), Next: d.signed(), Fired: uint32(d.number()), Sends: d.flag(),
		Copy: Publication{Entries: r.Copy.Entries[:0]},
	}
	if r.Sends {
		r.SharesBlob = d.flag()
		d.publication(&r.Copy, nil)
	}
	return d.err
}
