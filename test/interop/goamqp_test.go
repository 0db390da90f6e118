//go:build interop

package interop

import (
	"encoding/base64"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/Azure/go-amqp"

	. "github.com/towline-mq/towline/test/harness"
)

// goPeer is go-amqp, in the test's own process.
type goPeer struct{}

func goTypes() map[string]reflect.Type {
	return map[string]reflect.Type{
		"boolean": reflect.TypeFor[bool](), "byte": reflect.TypeFor[int8](), "short": reflect.TypeFor[int16](),
		"integer": reflect.TypeFor[int32](), "long": reflect.TypeFor[int64](), "float": reflect.TypeFor[float32](),
		"double": reflect.TypeFor[float64](), "string": reflect.TypeFor[string](),
	}
}

func (goPeer) send(t *testing.T, broker *Broker, address string, lines []string) {
	sender := broker.Connect().Sender(address)
	for _, line := range lines {
		fields := strings.Split(line, "\t")
		body, err := base64.StdEncoding.DecodeString(fields[2])
		Check(t, err)
		message := &amqp.Message{
			Header: &amqp.MessageHeader{Durable: true, Priority: 4}, Properties: &amqp.MessageProperties{Subject: &fields[0]},
			ApplicationProperties: map[string]any{},
		}
		if fields[1] == "text" {
			message.Value = string(body)
		} else {
			message.Data = [][]byte{body}
		}
		for _, field := range fields[3:] {
			parts := strings.SplitN(field, ":", 3)
			message.ApplicationProperties[parts[0]] = typed(t, parts[1], parts[2])
		}
		sender.Send(message)
	}
}

func typed(t *testing.T, typeName, text string) any {
	if typeName == "string" {
		return text
	}
	value := reflect.New(goTypes()[typeName])
	_, err := fmt.Sscan(text, value.Interface())
	Check(t, err)
	return value.Elem().Interface()
}

func (goPeer) receive(_ *testing.T, broker *Broker, address string, count int) (lines []string) {
	typeNames := map[reflect.Type]string{}
	for name, each := range goTypes() {
		typeNames[each] = name
	}
	receiver := broker.Connect().Receiver(address)
	for range count {
		delivery := receiver.Next()
		kind, body := "bytes", delivery.GetData()
		if text, isText := delivery.Value.(string); isText {
			kind, body = "text", []byte(text)
		}
		var properties []string
		for name, value := range delivery.ApplicationProperties {
			properties = append(properties, fmt.Sprintf("%s:%s:%v", name, typeNames[reflect.TypeOf(value)], value))
		}
		lines = append(lines, line(delivery.Label, kind, body, properties...))
		delivery.Accept()
	}
	// Left attached, it would prefetch what the next client is to read.
	receiver.Close()
	return lines
}
