package load

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/towline-mq/towline/internal/amqp"
	"github.com/towline-mq/towline/internal/message"
)

// A body is a stamp followed by filler. These are the offsets of the stamp's fields.
const (
	stampMagic = "Tow1"

	runAt      = 4
	producerAt = 8
	sequenceAt = 12
	groupsAt   = 16
	sizeAt     = 20
	sentAt     = 24
	stampSize  = 32
)

// The widths of the numbers in names, which are fixed so that they can be patched in place.
const (
	groupDigits  = 7
	regionDigits = 5
)

// origin names one producer of one run.
type origin struct{ run, producer uint32 }

// stamp is what a message says about itself, so that a later run can check it too.
type stamp struct {
	origin
	sequence uint32        // counts the producer's messages from zero
	groups   uint32        // how many the producer takes turns among, or zero
	sent     time.Duration // since its run's start
}

func (s stamp) String() string {
	return fmt.Sprintf("message %d of producer %d", uint64(s.sequence)+1, uint64(s.producer)+1)
}

// filler returns bytes that do not compress. Every filler starts with each shorter one.
func filler(size int) []byte {
	b := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(b) // never fails
	return b
}

func selector(subscription int) string {
	return fmt.Sprintf("region = 'r%0*d' AND amount > 10", regionDigits, subscription)
}

// template is a producer's message up to the end of the stamp. The other slices are the parts of head that change.
type template struct {
	head, stamp, group, region []byte
	groups, regions            uint32
}

func newTemplate(w *Workload, from origin) *template {
	// The run's number keeps its groups apart from those of messages that already wait.
	groupPrefix := fmt.Sprintf("g%08x-", from.run)
	group := fmt.Sprintf("%s%0*d", groupPrefix, groupDigits, 0)
	region := fmt.Sprintf("r%0*d", regionDigits, 0)
	head := message.Head{Durable: w.Persistent, Priority: message.DefaultPriority, Properties: propertiesOf(w, group, region)}
	if w.Groups > 0 {
		head.GroupID = group
	}
	b, _ := head.Append(nil) // fails only for text that is not UTF-8, which Check refuses

	t := &template{groups: uint32(w.Groups + w.OrderingGroups), regions: uint32(w.matching())}
	groupEnd, regionEnd := bytes.LastIndex(b, []byte(group))+len(group), bytes.LastIndex(b, []byte(region))+len(region)
	b = message.AppendBodyStart(b, message.BytesBody, uint32(w.Size))
	t.head = slices.Concat(b, make([]byte, stampSize))
	t.stamp = t.head[len(b):]
	if t.groups > 0 {
		t.group = t.head[groupEnd-groupDigits : groupEnd]
	}
	if w.Spread {
		t.region = t.head[regionEnd-regionDigits : regionEnd]
	}
	copy(t.stamp, stampMagic)
	binary.BigEndian.PutUint32(t.stamp[runAt:], from.run)
	binary.BigEndian.PutUint32(t.stamp[producerAt:], from.producer)
	binary.BigEndian.PutUint32(t.stamp[groupsAt:], t.groups)
	binary.BigEndian.PutUint32(t.stamp[sizeAt:], uint32(w.Size))
	return t
}

func propertiesOf(w *Workload, group, region string) (properties []message.Property) {
	for _, name := range slices.Sorted(maps.Keys(w.Properties)) {
		properties = append(properties, message.Property{Name: name, Value: w.Properties[name]})
	}
	if w.OrderingGroups > 0 {
		properties = append(properties, message.Property{Name: message.OrderingGroupProperty, Value: group})
	}
	if w.Subscriptions > 0 {
		properties = append(properties, message.Property{Name: "amount", Value: int32(20)}, message.Property{Name: "region", Value: region})
	}
	return properties
}

// patch turns head into the start of the given message.
func (t *template) patch(sequence uint32, sent time.Duration) {
	binary.BigEndian.PutUint32(t.stamp[sequenceAt:], sequence)
	binary.BigEndian.PutUint64(t.stamp[sentAt:], uint64(sent))
	if t.group != nil {
		putDigits(t.group, sequence%t.groups)
	}
	if t.region != nil {
		putDigits(t.region, sequence%t.regions)
	}
}

func putDigits(digits []byte, number uint32) {
	for index := len(digits) - 1; index >= 0; index-- {
		digits[index], number = '0'+byte(number%10), number/10
	}
}

var errForeign = errors.New("a message came that the load generator did not send; it stays with the broker, so use another address")

// inspector checks the bodies that arrive.
type inspector struct{ filler []byte }

func (i *inspector) inspect(wire []byte) (stamp, error) {
	body := findBody(wire)
	if len(body) < stampSize || string(body[:len(stampMagic)]) != stampMagic {
		return stamp{}, errForeign
	}
	s := stamp{
		origin:   origin{binary.BigEndian.Uint32(body[runAt:]), binary.BigEndian.Uint32(body[producerAt:])},
		sequence: binary.BigEndian.Uint32(body[sequenceAt:]),
		groups:   binary.BigEndian.Uint32(body[groupsAt:]),
		sent:     time.Duration(binary.BigEndian.Uint64(body[sentAt:])),
	}
	rest := body[stampSize:]
	if len(rest) > len(i.filler) {
		i.filler = filler(len(rest))
	}
	if binary.BigEndian.Uint32(body[sizeAt:]) != uint32(len(body)) || s.groups > maxGroups || !bytes.Equal(rest, i.filler[:len(rest)]) {
		return s, fmt.Errorf("damaged: %v does not have the body that was sent", s)
	}
	return s, nil
}

// findBody passes whatever sections the broker has added or rewritten.
func findBody(wire []byte) []byte {
	for sections := amqp.NewCursor(wire); sections.More(); sections.Skip() {
		if sections.Descriptor() == amqp.DescriptorData {
			return sections.Bytes()
		}
	}
	return nil
}
