package transcode

import (
	"bytes"
	"testing"

	"pgregory.net/rapid"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/openwire"
)

// file is a Body and a gateway.BodyWriter in memory.
type file struct {
	data    []byte
	refusal *broker.Error
	// passes counts how often the body was written.
	passes int
}

func (f *file) TakesBody() bool                       { return f.refusal == nil }
func (f *file) WriteBody(data []byte)                 { f.data = append(f.data, data...) }
func (f *file) RewriteBody(offset int64, data []byte) { copy(f.data[offset:], data) }
func (f *file) RefuseBody(refusal *broker.Error)      { f.refusal = refusal }

func (f *file) Write(data []byte) (int, error) {
	f.WriteBody(data)
	return len(data), nil
}

func (f *file) Rewrite(offset int64, data []byte) error {
	f.RewriteBody(offset, data)
	return nil
}

// upload streams a message's content as a connection does that gets so many bytes at a time.
func upload(m *openwire.Message, step int) *file {
	const limit = 2 << 20
	first := &file{passes: 1}
	u := NewUpload(first, m.Kind, int64(len(m.Content)))
	for used, shown := 0, 0; u.Left() > 0; {
		shown = min(shown+step, len(m.Content))
		used += u.Write(m.Content[used:shown])
	}
	convert := u.End(m.Compressed)
	if convert == nil || first.refusal != nil {
		return first
	}
	second := &file{passes: 2}
	second.refusal = convert(second, bytes.NewReader(first.data), limit)
	return second
}

func TestAStreamedBodyIsStoredAsAWholeOneIs(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := anyMessage.Filter(func(m *openwire.Message) bool { return m.Content != nil }).Draw(t, "message")
		if rapid.Bool().Draw(t, "compressed") {
			m = compressed(m)
		}
		got := upload(m, rapid.IntRange(1, 300).Draw(t, "step"))
		if want := viewOf(t, store(t, m)).Body(); got.refusal != nil || !bytes.Equal(got.data, want) {
			t.Fatalf("got %.100x, %v, and not %.100x", got.data, got.refusal, want)
		}
	})
}

func TestOnlyABodyThatStartsAsZlibIsWrittenTwice(t *testing.T) {
	lookalike := compressed(sent(openwire.TypeBytesMessage, []byte("a file that the application has compressed"))).Content
	for passes, content := range map[int][]byte{1: []byte("any other bytes"), 2: lookalike} {
		if got := upload(sent(openwire.TypeBytesMessage, content), 1); got.passes != passes || !bytes.HasSuffix(got.data, content) {
			t.Errorf("%x is written %d times, as %x", content, got.passes, got.data)
		}
	}
}

func TestABodyThatInflatesPastTheLimitIsNotWrittenWhole(t *testing.T) {
	for _, kind := range []openwire.Type{openwire.TypeBytesMessage, openwire.TypeObjectMessage, openwire.TypeStreamMessage} {
		if got := upload(compressed(sent(kind, make([]byte, 8<<20))), 1000); got.refusal != ErrInflates || len(got.data) > 2<<20 {
			t.Errorf("type %d gives %v after %d bytes", kind, got.refusal, len(got.data))
		}
	}
}
