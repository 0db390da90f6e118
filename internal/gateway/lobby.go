package gateway

// maxLobby bounds the clients that may put off their login. It is half of the sockets that the listener
// allows beyond the limit of connections, so these never keep others from logging in.
const maxLobby = 2048

// AwaitLogin lifts the handshake timeout while there is room in the lobby. It is for a protocol whose clients
// connect at once, and log in only at their first use.
func (c *Client) AwaitLogin() {
	c.login.inLobby = true
	if c.gateway.lobby.Add(1) > maxLobby {
		c.leaveLobby()
	}
}

func (c *Client) leaveLobby() {
	if c.login.inLobby {
		c.login.inLobby = false
		c.gateway.lobby.Add(-1)
	}
}
