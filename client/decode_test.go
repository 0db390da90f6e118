package client

import (
	"bytes"
	"errors"
	"reflect"
	"slices"
	"testing"
	"testing/iotest"
	"time"

	"github.com/towline-mq/towline/internal/amqp"
)

func section(t testing.TB, descriptor, value any) []byte {
	t.Helper()
	encoded, err := amqp.AppendValue(nil, amqp.Described{Descriptor: descriptor, Value: value})
	if err != nil {
		t.Fatal(err)
	}
	return encoded
}

// decodeSlowly is Receive for a message whose bytes come one at a time.
func decodeSlowly(encoded []byte) (*Delivery, error) {
	delivery := &Delivery{sections: sectionReader{payload: iotest.OneByteReader(bytes.NewReader(encoded))}}
	if err := delivery.sections.readHeaders(delivery); err != nil {
		return nil, err
	}
	return delivery, delivery.readWholeBody()
}

func TestBodiesOfOtherClients(t *testing.T) {
	data := func(text string) []byte { return section(t, amqp.DescriptorData, []byte(text)) }
	value := func(value any) []byte { return section(t, amqp.DescriptorValue, value) }
	sequence := func(values ...any) []byte { return section(t, amqp.DescriptorSequence, values) }
	for name, test := range map[string]struct {
		encoded []byte
		want    any
	}{
		"none":                {section(t, amqp.DescriptorHeader, []any{}), nil},
		"several sections":    {slices.Concat(data("a"), data(""), data("bc"), section(t, amqp.DescriptorFooter, amqp.Map{})), []byte("abc")},
		"binary value":        {value([]byte("a")), []byte("a")},
		"symbolic descriptor": {section(t, amqp.Symbol("amqp:amqp-value:*"), "a"), "a"},
		"symbol":              {value(amqp.Symbol("a")), "a"},
		"several sequences":   {slices.Concat(sequence(true), sequence(amqp.Char('é'))), []any{true, "é"}},
		"described":           {value(amqp.Described{Descriptor: amqp.Symbol("x"), Value: amqp.Timestamp(5)}), time.UnixMilli(5).UTC()},
		"map of an array":     {value(amqp.Map{{Key: int32(1), Value: []string{"a"}}}), map[string]any{"1": []any{"a"}}},
	} {
		delivery, err := decodeSlowly(test.encoded)
		if err != nil {
			t.Errorf("%s: %v", name, err)
		} else if !reflect.DeepEqual(delivery.Body, test.want) || !delivery.NonPersistent || *delivery.Priority != 4 || delivery.Count != 1 {
			t.Errorf("%s: got %#v", name, delivery.Message)
		}
	}
}

func TestMalformedMessageIsAnError(t *testing.T) {
	data := section(t, amqp.DescriptorData, []byte("abc"))
	for name, encoded := range map[string][]byte{
		"no descriptor":       {0x40},
		"cut descriptor":      {0x00, 0x53},
		"cut body":            data[:len(data)-1],
		"length that lies":    {0x00, 0x53, 0x75, 0xb0, 0xff, 0xff, 0xff, 0xff, 1},
		"map size that lies":  {0x00, 0x53, 0x74, 0xd1, 0xff, 0xff, 0xff, 0xff, 1},
		"text in data":        section(t, amqp.DescriptorData, "a"),
		"unknown section":     section(t, uint64(0x99), nil),
		"header after a body": slices.Concat(data, section(t, amqp.DescriptorHeader, []any{})),
	} {
		_, err := decodeSlowly(encoded)
		if _, malformed := errors.AsType[*malformedError](err); !malformed {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func FuzzDecode(f *testing.F) {
	seed, err := new(headEncoder).appendHeaders(nil, &Message{ID: "1", Delay: 1, Group: "g", Properties: map[string]any{"n": 1}}, time.Unix(1, 0))
	if err != nil {
		f.Fatal(err)
	}
	f.Add(slices.Concat(seed, section(f, amqp.DescriptorData, []byte("a"))))
	f.Add(slices.Concat(seed, section(f, amqp.DescriptorValue, map[string]any{"a": []any{1.5}})))
	f.Fuzz(func(t *testing.T, encoded []byte) {
		_, err := decodeSlowly(encoded)
		if _, malformed := errors.AsType[*malformedError](err); err != nil && !malformed {
			t.Errorf("a fault in the bytes was reported as %v", err)
		}
	})
}
