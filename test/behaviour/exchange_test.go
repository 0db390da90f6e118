package behaviour

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	. "github.com/towline-mq/towline/test/harness"
)

// prose has what a text protocol must escape, and characters of each length.
const prose = "größe: 大小 🙂\r\n\t\\n "

func TestBodiesCrossUnchanged(t *testing.T) {
	bodies := map[string]any{
		"text":             prose,
		"empty text":       "",
		"text with a zero": "before\x00after",
		"large text":       strings.Repeat(prose, int(Large)/len(prose)),
		"bytes":            []byte("\x00\xff\n\n\x00"),
		"bytes like text":  []byte(prose),
		"empty bytes":      []byte{},
		"large bytes":      Body("large", int(Large)),
	}
	runPairs(t, func(t *testing.T, from, to scene) {
		sender, reader := from.connect(), to.subscribe(work)
		for label, body := range bodies {
			sent := from.message(label)
			sent.body = body
			sender.send(work, sent)
			Equal(t, label, describeBody(reader.next().body), describeBody(body))
		}
	})
}

func describeBody(body any) string {
	content := fmt.Appendf(nil, "%s", body)
	return fmt.Sprintf("%T of %d bytes, %.30q, with the sum %.6x", body, len(content), content, sha256.Sum256(content))
}

func TestHeadersAndPropertiesCrossUnchanged(t *testing.T) {
	runPairs(t, func(t *testing.T, from, to scene) {
		full := message{
			label: prose, body: "{}", persistent: true, priority: 7, correlationID: "order:7",
			expires:    time.UnixMilli(time.Now().Add(time.Hour).UnixMilli()),
			properties: map[string]any{"plain": "value", "empty": "", "number": "007", "prose": prose, "größe:\n": " padded "},
		}
		bare := message{body: "bare", priority: 0}
		from.send(work, full, bare)
		reader := to.subscribe(work)
		for _, sent := range []message{full, bare} {
			got := reader.next().first().message
			Equal(t, "the expiry", got.expires.UnixMilli(), sent.expires.UnixMilli())
			got.expires = sent.expires // whatever its time zone
			Equal(t, "the message", got, sent)
		}
	})
}

func TestContentTypeCrosses(t *testing.T) {
	runPairs(t, func(t *testing.T, from, to scene) {
		sent := message{body: []byte("{}"), contentType: "application/json"}
		from.send(work, sent)
		Equal(t, "the message", to.subscribe(work).next().first().message, sent)
	}, contentTypes)
}

func TestMessageGroupCrosses(t *testing.T) {
	runPairs(t, func(t *testing.T, from, to scene) {
		from.send(work, from.message("m", inGroup("customer:7")))
		Equal(t, "the group", to.subscribe(work).expect("m").group, "customer:7")
	})
}

func TestTypedPropertiesKeepTheirTypesOrBecomeText(t *testing.T) {
	sent := map[string]any{"yes": true, "byte": int8(-128), "integer": int32(7), "long": int64(1<<53 + 1), "double": -0.5}
	eachProtocol(t, func(t *testing.T, from scene) {
		from = from.at(Start(t, ""))
		for _, spoken := range protocols {
			want := maps.Clone(sent)
			if _, lacking := spoken.lacks[typedProperties]; lacking {
				for name, value := range sent {
					want[name] = fmt.Sprint(value)
				}
			}
			typed := from.message("m")
			typed.properties = sent
			from.send(queue(spoken.name), typed)
			reader := newScene(t, spoken, nil).at(from.Broker).subscribe(queue(spoken.name))
			Equal(t, "the properties for "+spoken.name, reader.expect("m").properties, want)
		}
	}, typedProperties)
}

func TestDurableSubscriptionIsTheSameInEachProtocol(t *testing.T) {
	runPairs(t, func(_ *testing.T, from, to scene) {
		news, reader := topic("news"), login{clientID: "reader"}
		from.connectAs(reader).subscribe(news, durable("digest")).close()
		from.send(news, from.message("missed"))
		to.connectAs(reader).subscribe(news, durable("digest")).consume("missed")
	}, durableSubscriptions)
}
