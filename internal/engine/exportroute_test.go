package engine

const MaxGaps = maxGaps

func TrailOf(delivered *Event) []byte { return delivered.hop.trail.encoded }

func RouteHeader(number uint64, due, expires int64, trail []byte) []byte {
	return encoder(nil).number(number).signed(due).signed(expires).bytes(trail)
}
