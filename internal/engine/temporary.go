package engine

import (
	"strconv"
	"strings"
)

func isTemporary(name string) bool { return strings.HasPrefix(name, temporaryPrefix) }

// CreateTemporary makes a queue or topic that anyone may send to and only this
// client may consume from. It lasts until DeleteTemporary or Disconnect.
func (e *Engine) CreateTemporary(client *Client, kind Kind) (name string, err *Error) {
	if err := e.destinationRoom(); err != nil {
		return "", err
	}
	name = temporaryPrefix + strconv.FormatUint(e.newID(), 36)
	created := e.create(definition{kind: kind, name: name}, nil, false)
	created.owner = client
	client.temporaries.Put(created.id, created)
	return name, nil
}

// DeleteTemporary deletes one of a client's temporary destinations.
func (e *Engine) DeleteTemporary(client *Client, name string) {
	if found := e.existing(Address{Name: name}); found != nil && found.owner == client {
		client.temporaries.Delete(found.id)
		e.delete(found)
	}
}
