package message

import (
	"testing"
	"time"

	client "github.com/Azure/go-amqp"
)

func TestTheLaterExpiryCountsAndADeliverySaysWhatRemains(t *testing.T) {
	const arrival, minute, longest = 1_000_000_000, 60_000, 1<<32 - 1
	for name, c := range map[string]struct{ ttl, absolute, wait, expires, deliveredTTL, deliveredAbsolute int64 }{
		"ttl alone":                     {minute, 0, 1000, arrival + minute, minute - 1000, 0},
		"absolute alone":                {0, arrival + minute, 1000, arrival + minute, 0, arrival + minute},
		"a short way to the broker":     {minute, arrival + minute - 20, 1000, arrival + minute, minute - 1000, arrival + minute - 20},
		"between the two":               {minute, arrival + minute - 20, minute - 10, arrival + minute, 10, arrival + minute},
		"a slow clock":                  {minute, arrival - minute, 1000, arrival + minute, minute - 1000, arrival + minute},
		"a slightly slow clock":         {minute, arrival + minute/2, 1000, arrival + minute, minute - 1000, arrival + minute},
		"a fast clock":                  {minute, arrival + 3*minute, 1000, arrival + 3*minute, 3*minute - 1000, arrival + 3*minute},
		"expired on its way":            {minute, 0, 2 * minute, arrival + minute, 1, 0},
		"longer than the field can say": {minute, arrival + 2*longest, 0, arrival + 2*longest, 0, arrival + 2*longest},
	} {
		sent := &client.Message{Header: &client.MessageHeader{TTL: time.Duration(c.ttl) * time.Millisecond}, Properties: new(client.MessageProperties)}
		if c.absolute != 0 {
			sent.Properties.AbsoluteExpiryTime = new(time.UnixMilli(c.absolute))
		}
		view := viewOf(t, encode(t, sent))
		expires := view.Expiry(arrival)
		delivered := viewOf(t, deliver(view, Changes{Expires: expires, Now: arrival + c.wait}))
		got := [...]int64{expires, delivered.integer(ttlField), delivered.integer(expiryField)}
		if want := [...]int64{c.expires, c.deliveredTTL, c.deliveredAbsolute}; got != want {
			t.Errorf("%s: got the expiry, ttl and absolute time %v, want %v", name, got, want)
		}
	}
}
