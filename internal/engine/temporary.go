package engine

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/record"
	"github.com/towline-mq/towline/internal/topology"
)

// A temporary destination is named $temp.TAG-SLOT-SECRET, which after the prefix
// is one word to a pattern. The tag tells other brokers where it is, the slot
// picks the lane that its replies take, and the secret makes the name unique and
// impossible to guess. The name up to the slot is that lane's address.
const (
	tagLength = 20
	// A new temporary destination takes the least used slot. So up to this many
	// have a lane each, and a large or refused reply holds up no other.
	replySlots      = 16
	slotDigits      = "0123456789abcdef"
	replyLaneLength = len(broker.TemporaryPrefix) + tagLength + len("-0")
)

// brokerTag stands for a broker in names that clients see. Its identity must not:
// the journal tells its own frames from a message's bytes by that.
type brokerTag string

func tagOf(id topology.BrokerID) brokerTag {
	sum := sha256.Sum256(id[:])
	return brokerTag(hex.EncodeToString(sum[:tagLength/2]))
}

func isTemporary(name string) bool { return strings.HasPrefix(name, broker.TemporaryPrefix) }

// replyLaneOf returns the address of the lane that leads to a temporary
// destination, or "" if no broker makes such a name.
func replyLaneOf(name string) string {
	if len(name) <= replyLaneLength || name[replyLaneLength] != '-' || !IsReplyLane(name[:replyLaneLength]) {
		return ""
	}
	return name[:replyLaneLength]
}

// IsReplyLane reports whether a queue's name is the address of a lane for replies.
func IsReplyLane(name string) bool {
	return len(name) == replyLaneLength && isTemporary(name) && name[replyLaneLength-2] == '-' && slotOf(name) >= 0 &&
		strings.Trim(string(ownerOf(name)), slotDigits) == ""
}

// ownerOf and slotOf take a reply lane's address, or a name that starts with one.
func ownerOf(name string) brokerTag { return brokerTag(name[len(broker.TemporaryPrefix):][:tagLength]) }

func slotOf(name string) int { return strings.IndexByte(slotDigits, name[replyLaneLength-1]) }

// CreateTemporary makes a queue or topic that anyone may send to and only this
// client may consume from. It lasts until DeleteTemporary or Disconnect.
func (e *Engine) CreateTemporary(client *Client, kind broker.Kind) (name string, err *broker.Error) {
	return e.temporaries.create(client, kind)
}

// DeleteTemporary deletes one of a client's temporary destinations.
func (e *Engine) DeleteTemporary(client *Client, name string) {
	if found := e.catalog.existing(broker.Address{Name: name}); found != nil && found.owner == client {
		client.temporaries.Delete(found.ID)
		e.deleter.delete(found)
	}
}

// temporaries names temporary destinations, and spreads them over the slots.
type temporaries struct {
	routes    *routeTable
	registrar *registrar
	resolver  *resolver

	// slotUse counts the temporary destinations in each slot.
	slotUse [replySlots]int
}

func (t *temporaries) create(client *Client, kind broker.Kind) (name string, err *broker.Error) {
	if err := t.resolver.room(); err != nil {
		return "", err
	}
	slot := slices.Index(t.slotUse[:], slices.Min(t.slotUse[:]))
	t.slotUse[slot]++
	name = broker.TemporaryPrefix + string(tagOf(t.routes.self)) + "-" + slotDigits[slot:slot+1] + "-" + rand.Text()
	created := t.registrar.create(record.Definition{Kind: kind, Name: name}, false)
	created.owner = client
	client.temporaries.Put(created.ID, created)
	return name, nil
}

// close takes a temporary destination that is being deleted.
func (t *temporaries) close(removed *destination) { t.slotUse[slotOf(removed.Name)]-- }

// requesterGone reports whether a refusal is that of a temporary destination which is not there.
func requesterGone(address broker.Address, err *broker.Error) bool {
	return err != nil && err.Code == broker.NotFound && isTemporary(address.Name)
}
