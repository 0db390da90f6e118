package cluster

import (
	"encoding/json"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/towline-mq/towline/internal/replica"
)

// noticeField is the number of the field that holds a notice, as JSON, at the end of Raft's own
// encoding. Raft has no such field, so a member that does not know it skips it.
const noticeField = 1000

func appendNotice(encoded []byte, notice *replica.Notice) ([]byte, error) {
	text, err := json.Marshal(notice)
	return protowire.AppendBytes(protowire.AppendTag(encoded, noticeField, protowire.BytesType), text), err
}

// findNotice returns nil if there is none among the fields that Raft does not know.
func findNotice(unknown []byte) (*replica.Notice, error) {
	for len(unknown) > 0 {
		number, kind, size := protowire.ConsumeField(unknown)
		if size < 0 {
			return nil, errMalformed
		}
		if number == noticeField && kind == protowire.BytesType {
			_, _, tagSize := protowire.ConsumeTag(unknown)
			text, _ := protowire.ConsumeBytes(unknown[tagSize:])
			notice := new(replica.Notice)
			if json.Unmarshal(text, notice) != nil {
				return nil, errMalformed
			}
			return notice, nil
		}
		unknown = unknown[size:]
	}
	return nil, nil
}
