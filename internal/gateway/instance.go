package gateway

import (
	"sync"

	"github.com/towline-mq/towline/internal/broker"
)

// instance names a peer that keeps its identity from one socket to the next.
type instance struct{ user, name string }

// instances has the latest client of each. Its mutex is taken last of all.
type instances struct {
	mutex  sync.Mutex
	latest map[instance]*Client
}

// succeed ends the earlier client of the same instance, whose socket may still seem alive, and waits until
// all that it held is free. A client waits only for an earlier one, so no two wait for each other.
func (c *Client) succeed(name string) {
	c.login.instance = instance{c.login.user.Name(), name}
	earlier := c.gateway.instances.swap(c.login.instance, c)
	if earlier == nil {
		return
	}
	c.unlocked(func() {
		earlier.Locked(func() { earlier.Expel(broker.Refuse(broker.Stolen, "the client has connected again")) })
		earlier.carrier.Drop()
		<-earlier.finished
	})
}

func (all *instances) swap(of instance, latest *Client) (earlier *Client) {
	all.mutex.Lock()
	defer all.mutex.Unlock()
	if all.latest == nil {
		all.latest = map[instance]*Client{}
	}
	earlier = all.latest[of]
	all.latest[of] = latest
	return earlier
}

func (all *instances) forget(ended *Client) {
	all.mutex.Lock()
	defer all.mutex.Unlock()
	if of := ended.login.instance; all.latest[of] == ended {
		delete(all.latest, of)
	}
}
