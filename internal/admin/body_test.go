package admin

import (
	"encoding/hex"
	"io"
	"strings"
	"testing"

	"github.com/towline-mq/towline/internal/admin/api"
	"github.com/towline-mq/towline/internal/core"
	"github.com/towline-mq/towline/internal/message"
)

func TestPreviewAndDownloadOfEachKindOfBody(t *testing.T) {
	encoded := func(body any) string {
		wire, err := message.AppendBody(nil, body)
		equal(t, "encoding", err, nil)
		return string(wire)
	}
	long := encoded(map[string]any{"a": strings.Repeat("x", 2*longPreview)})
	const malformed = "\x00\x53\x77\xc0\x02\x01\xff"
	for name, c := range map[string]struct {
		class              message.Class
		sections, download string
		shown              api.Body
	}{
		"none":         {message.PlainMessage, encoded(nil), "", api.Body{Kind: noBody}},
		"text in data": {message.TextMessage, encoded([]byte("a\x00")), "a\x00", api.Body{Kind: textBody, Preview: "a\x00"}},
		"bytes":        {message.BytesMessage, encoded([]byte("a\x00")), "a\x00", api.Body{Kind: bytesBody, Preview: "6100", Hex: true}},
		"a long map":   {message.MapMessage, long, long, api.Body{Kind: valueBody, Preview: `{"a":"xxxx`, Truncated: true}},
		"malformed":    {message.NoClass, malformed, malformed, api.Body{Kind: valueBody, Preview: hex.EncodeToString([]byte(malformed)), Hex: true}},
	} {
		head := message.Head{Class: c.class}
		wire, err := head.Append(nil)
		equal(t, "encoding the head", err, nil)
		each := &stored{Inspected: new(core.Inspected), read: true, wire: append(wire, c.sections...)}
		equal(t, "reading the head", each.view.Reset(each.wire), nil)

		shown, err := preview(each, 10)
		equal(t, name+": the preview's error", err, nil)
		equal(t, name+": the preview", shown, c.shown)
		download, err := openDownload(each)
		equal(t, name+": the download's error", err, nil)
		content, err := io.ReadAll(download)
		equal(t, name+": whether the download is whole", err == nil && string(content) == c.download, true)
	}
}
