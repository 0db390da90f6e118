package gateway

import (
	"bytes"
	"io"
	"time"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/core"
	"github.com/towline-mq/towline/internal/message"
	"github.com/towline-mq/towline/internal/store"
)

// Original is a retained message, read so that it can be sent again under another head.
type Original struct {
	// Retained has no content.
	Retained
	Topic string
	// body is located. The View has a copy of its bytes.
	body store.Body
}

// ReadOriginal finds a message that a group has been given, by its position. It looks first in the likely topic.
// It lets go of the mutex, and reads from the disk, so only the reader may call it.
func (c *Client) ReadOriginal(group, likely string, position uint64) (original *Original, refusal *broker.Error) {
	user := c.login.user
	c.unlocked(func() {
		var topic string
		var found core.Retained
		topic, found, refusal = c.options.Core.FindRetained(user, group, likely, position)
		if refusal == nil {
			original, refusal = readOriginal(topic, &found)
		}
	})
	switch {
	case refusal != nil:
		return nil, refusal
	case c.life.leaving:
		return nil, c.options.errStopping()
	}
	c.reader.now = time.Now()
	return original, checkOrigin(user, original.Topic, original.View)
}

func readOriginal(topic string, found *core.Retained) (*Original, *broker.Error) {
	wire, err := found.Body.Bytes()
	wire = bytes.Clone(wire)
	found.Body.Unpin()
	view := new(message.View)
	if err == nil {
		err = view.Reset(wire)
	}
	if err != nil {
		return nil, errReadingOriginal(err)
	}
	described := Retained{Offset: found.Offset, Position: found.Position, Time: found.Time, Expires: view.Expiry(found.Time), View: view}
	return &Original{Retained: described, Topic: topic, body: found.Body}, nil
}

func errReadingOriginal(err error) *broker.Error {
	return broker.Refuse(broker.NotFound, "cannot read the message that is to be sent again: %v", err)
}

// Resend sends the body of an original, as it is stored, behind the head in the piece's Data.
func (p *Producer) Resend(piece *Piece, original *Original) {
	inMemory := original.View.Body()
	piece.First = true
	piece.Last = true
	piece.Borrowed = true
	if original.body.BlobSize() == 0 {
		piece.Data = append(piece.Data, inMemory...)
		p.Receive(piece)
		return
	}
	// The blob is copied on a worker, by a conversion that ignores what was sent. That must be something, to make a file.
	p.BeginBody(&Piece{Token: piece.Token, To: piece.To})
	p.WriteBody([]byte{0})
	inMemory = bytes.Clone(inMemory)
	located := original.body
	p.EndBody(piece, func(body BodyWriter, _ io.Reader, _ int64) *broker.Error {
		if err := copyBody(body, inMemory, &located); err != nil {
			return errReadingOriginal(err)
		}
		return nil
	})
}

func copyBody(target io.Writer, inMemory []byte, from *store.Body) error {
	defer from.Release()
	// Reading pins the body, wherever compaction has moved it.
	if _, err := from.Bytes(); err != nil {
		return err
	}
	blob, err := from.OpenBlob()
	if err != nil {
		return err
	}
	defer blob.Close()
	_, err = io.Copy(target, io.MultiReader(bytes.NewReader(inMemory), blob))
	return err
}
