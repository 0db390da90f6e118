package gateway

import "github.com/towline-mq/towline/internal/broker"

// Any peer may send a frame of shortFrame before its login. The longer ones of all such peers share strangersRoom.
const shortFrame, strangersRoom = 16 << 10, 64 << 20

// ExpectFrame is for a protocol whose login comes with its first request, which may be long. An unfinished frame
// can go to disk, so without a bound peers that have no password could take the room of stored messages.
func (c *Client) ExpectFrame(size int) *broker.Error {
	if size <= shortFrame || c.LoggedIn() || c.peer.Certificate != nil || c.options.Authority.Anonymous() != nil {
		return nil
	}
	if c.claimFrameRoom(int64(size)) <= strangersRoom {
		return nil
	}
	c.claimFrameRoom(0)
	return broker.Refuse(broker.LimitExceeded,
		"peers that have not logged in are sending %d MiB of long frames already; try again, or send a short request first", strangersRoom>>20)
}

// claimFrameRoom replaces the client's claim, and returns the sum of all.
func (c *Client) claimFrameRoom(size int64) int64 {
	change := size - c.login.frameRoom
	c.login.frameRoom = size
	return c.gateway.frameRoom.Add(change)
}
