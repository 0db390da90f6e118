package message

import "math"

// Expiry returns when a message that arrives now expires, or 0 for never. Times are epoch milliseconds.
// Of ttl and absolute-expiry-time the later counts, so that a sender's slow clock drops nothing. Some
// clients write zero in either to mean none.
func (v *View) Expiry(now int64) int64 {
	expiry := max(v.integer(expiryField), 0)
	if ttl := v.integer(ttlField); ttl > 0 {
		expiry = max(expiry, min(now, MaxTime)+ttl)
	}
	return min(expiry, MaxTime)
}

// expiryToleranceMillis is how much earlier than the broker's expiry a delivery's absolute-expiry-time may
// be. The way to the broker always makes it a little earlier, and JMS wants it to arrive as it was sent.
const expiryToleranceMillis = 5000

// timeToLive returns a delivery's ttl, where 0 is none. A message that was sent without one gets none.
func (c *Changes) timeToLive(v *View) uint32 {
	sent := uint32(v.integer(ttlField))
	switch remaining := c.Expires - c.Now; {
	case c.clearsExpiry():
		return 0
	case sent == 0 || c.Expires == 0:
		return sent
	case remaining > math.MaxUint32:
		return 0 // only the absolute time can say it
	default:
		return uint32(max(remaining, 1))
	}
}

// absoluteExpiry returns a delivery's absolute-expiry-time, where 0 is none. One that the ttl has overruled
// is replaced, since Qpid JMS would drop the message by it.
func (c *Changes) absoluteExpiry(v *View) int64 {
	sent := v.integer(expiryField)
	switch {
	case c.clearsExpiry():
		return 0
	case sent != 0 && c.Expires != 0 && sent < c.Expires && (sent <= c.Now || sent < c.Expires-expiryToleranceMillis):
		return c.Expires
	default:
		return sent
	}
}
