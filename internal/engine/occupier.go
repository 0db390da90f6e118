package engine

// Occupied reports whether a long command of the client's is still being carried out. Until that is
// done, its owner must give it no command but sends.
func (c *Client) Occupied() bool { return c.occupations > 0 }

// occupier keeps a client's commands in order when a job finishes one of them.
type occupier struct {
	// vacated may be nil.
	vacated func()
}

func (o *occupier) occupy(client *Client) { client.occupations++ }

func (o *occupier) vacate(client *Client) {
	client.occupations--
	if client.occupations == 0 && o.vacated != nil {
		o.vacated()
	}
}
