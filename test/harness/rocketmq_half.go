package harness

import (
	"crypto/hmac"
	"crypto/sha1"
	"encoding/base64"
	"maps"
	"slices"
	"strconv"
)

// A producer's decisions about a half message.
const (
	RocketUnknown  = 0
	RocketCommit   = 8
	RocketRollback = 12
)

// RocketHalf returns the send of a half message of the producer group "makers".
func RocketHalf(topic, body string, properties ...string) RocketFrame {
	return RocketSend(topic, 0, body, append(properties, "TRAN_MSG=true", "PGROUP=makers")...)
}

// Decision returns the request that ends the half message which this frame confirms, or checks.
func (f RocketFrame) Decision(decision int) RocketFrame {
	id := f.Fields["offsetMsgId"]
	if id == "" {
		id = f.Fields["msgId"]
	}
	number, _ := strconv.ParseInt(id[len(id)-16:], 16, 64)
	return RocketRequest(37, RocketFields{"producerGroup": "makers", "commitLogOffset": number, "commitOrRollback": decision}, nil)
}

// RocketReply returns the reply to a client's request.
func RocketReply(client, correlation, body string) RocketFrame {
	reply := RocketSend("DefaultCluster_REPLY_TOPIC", 0, body, "REPLY_TO_CLIENT="+client, "CORRELATION_ID="+correlation)
	reply.Code = 325
	return reply
}

// Signed returns the request with an access key and its signature.
func (f RocketFrame) Signed(accessKey, secretKey string) RocketFrame {
	f = f.With("AccessKey", accessKey)
	mac := hmac.New(sha1.New, []byte(secretKey))
	for _, name := range slices.Sorted(maps.Keys(f.Fields)) {
		mac.Write([]byte(f.Fields[name]))
	}
	mac.Write(f.Body)
	return f.With("Signature", base64.StdEncoding.EncodeToString(mac.Sum(nil)))
}

// HasRequest reports whether NextRequest would return at once.
func (p *RocketPeer) HasRequest() bool { return len(p.requests) > 0 }
