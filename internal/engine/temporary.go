package engine

import (
	"cmp"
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
// impossible to guess. The name up to the slot is that lane's address. Where a
// protocol has the client choose the name, the user and that label stand in for the secret.
const (
	tagLength = 20
	// A new temporary destination takes the least used slot. So up to this many
	// have a lane each, and a large or refused reply holds up no other.
	replySlots      = len(slotDigits)
	slotDigits      = broker.TemporarySlots
	replyLaneLength = len(broker.TemporaryPrefix) + tagLength + len("-0")
)

// tagOf hides a broker's identity, by which the journal tells its own frames from a message's bytes.
func tagOf(id topology.BrokerID) broker.Tag {
	sum := sha256.Sum256(id[:])
	return broker.Tag(hex.EncodeToString(sum[:tagLength/2]))
}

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
	return len(name) == replyLaneLength && broker.IsTemporary(name) && name[replyLaneLength-2] == '-' && slotOf(name) >= 0 &&
		strings.Trim(string(ownerOf(name)), slotDigits) == ""
}

// ownerOf and slotOf take a reply lane's address, or a name that starts with one.
func ownerOf(name string) broker.Tag {
	return broker.Tag(name[len(broker.TemporaryPrefix):][:tagLength])
}

func slotOf(name string) int { return strings.IndexByte(slotDigits, name[replyLaneLength-1]) }

// CreateTemporary makes a queue or topic that anyone may send to and only this
// client may consume from. It lasts until DeleteTemporary or Disconnect.
func (e *Engine) CreateTemporary(client *Client, kind broker.Kind) (name string, err *broker.Error) {
	return e.temporaries.create(client, kind)
}

// CreateLabelled is CreateTemporary for a name that follows from a user's label. It may be repeated.
func (e *Engine) CreateLabelled(client *Client, kind broker.Kind, user, label string) (name string, err *broker.Error) {
	name = e.Tag().LabelsOf(user).TemporaryName(label)
	found := e.catalog.existing(broker.Address{Name: name})
	switch {
	case found == nil:
		return e.temporaries.add(client, kind, name)
	case found.owner != client || found.Kind != kind:
		return "", broker.Refuse(broker.InUse, "the temporary destination %.200q exists already", label)
	default:
		return name, nil
	}
}

// Tag stands for this broker in the names of its temporary destinations.
func (e *Engine) Tag() broker.Tag { return tagOf(e.routes.self) }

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
	// changed is Options.TemporaryChanged.
	changed func(kind broker.Kind, name string, exists bool)

	// slotUse counts the temporary destinations in each slot.
	slotUse [replySlots]int
}

func (t *temporaries) create(client *Client, kind broker.Kind) (name string, err *broker.Error) {
	slot := slices.Index(t.slotUse[:], slices.Min(t.slotUse[:]))
	return t.add(client, kind, broker.TemporaryPrefix+string(tagOf(t.routes.self))+"-"+slotDigits[slot:slot+1]+"-"+rand.Text())
}

func (t *temporaries) add(client *Client, kind broker.Kind, name string) (added string, err *broker.Error) {
	if err := cmp.Or(broker.CheckName("temporary destination's name", name), t.resolver.room()); err != nil {
		return "", err
	}
	t.slotUse[slotOf(name)]++
	created := t.registrar.create(record.Definition{Kind: kind, Name: name}, false)
	created.owner = client
	client.temporaries.Put(created.ID, created)
	t.announce(created, true)
	return name, nil
}

// close takes a temporary destination that is being deleted.
func (t *temporaries) close(removed *destination) {
	t.slotUse[slotOf(removed.Name)]--
	t.announce(removed, false)
}

func (t *temporaries) announce(changed *destination, exists bool) {
	if t.changed != nil {
		t.changed(changed.Kind, changed.Name, exists)
	}
}

// requesterGone reports whether a refusal is that of a temporary destination which is not there.
func requesterGone(address broker.Address, err *broker.Error) bool {
	return err != nil && err.Code == broker.NotFound && broker.IsTemporary(address.Name)
}
