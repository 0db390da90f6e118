package message

import (
	"bytes"
	"strings"
	"testing"

	"github.com/towline-mq/towline/internal/amqp"
)

// annotationMap encodes symbols and strings, given as keys and values in turn.
func annotationMap(pairs ...string) []byte {
	encoded, start := amqp.BeginMap(nil)
	for index := 0; index < len(pairs); index += 2 {
		encoded = amqp.AppendString(amqp.AppendSymbol(encoded, pairs[index]), pairs[index+1])
	}
	return amqp.EndMap(encoded, start, len(pairs)/2)
}

func TestMergeAnnotationsKeepsTheLastOfEachKey(t *testing.T) {
	merged, err := MergeAnnotations(annotationMap("a", "1", "b", "1"), annotationMap("b", "2", "c", "2", "c", "3"), 100)
	if want := annotationMap("a", "1", "b", "2", "c", "3"); err != nil || !bytes.Equal(merged, want) {
		t.Errorf("got %x, %v, want %x", merged, err, want)
	}
}

func TestMergeAnnotationsRefuses(t *testing.T) {
	long := strings.Repeat("x", 60)
	for cause, later := range map[string][]byte{
		"the limit is 100":      annotationMap("b", long+long),
		"with the earlier ones": annotationMap("b", long),
		"not a symbol":          {0xc1, 3, 2, 0x41, 0x41},
		amqp.ErrType.Error():    {0x45},
		"":                      {0xc1, 5, 2, 0xa3, 1, 'k', 0xff},
	} {
		if _, err := MergeAnnotations(annotationMap("a", long), later, 100); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%x: got %v, want an error with %q", later, err, cause)
		}
	}
}

func FuzzMergeAnnotations(f *testing.F) {
	const limit = 200
	f.Add(annotationMap("x-note", "2", "x-opt-ORIG-QUEUE", "q"))
	f.Add(annotationMap())
	wire := encode(f, fullMessage())
	f.Fuzz(func(t *testing.T, later []byte) {
		merged, err := MergeAnnotations(annotationMap("a", "1"), later, limit)
		if err != nil {
			return
		}
		if again, err := MergeAnnotations(merged, later, limit); len(merged) > limit || err != nil || !bytes.Equal(again, merged) {
			t.Fatalf("merging gave %x, and merging again %x, %v", merged, again, err)
		}
		viewOf(t, deliver(viewOf(t, wire), Changes{Annotations: merged, DeadLetter: someLetter}))
	})
}
