package cluster

import (
	"bytes"
	"testing"

	pb "go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/towline-mq/towline/internal/replica"
)

func heartbeatWithNotice() replica.Message {
	return replica.Message{
		Raft: &pb.Message{Type: pb.MsgHeartbeat.Enum(), Commit: new(uint64(7))}, Full: true, Accepting: true, Optional: true,
		Notice: &replica.Notice{Configuration: "digest", Leaving: true, Room: -1, SnapshotSize: 1 << 40},
	}
}

func TestANoticeTravelsWhereAReaderWithoutThemSkipsIt(t *testing.T) {
	sent := heartbeatWithNotice()
	encoded := must(appendHead(nil, sent))
	got := must(newMessageReader(bytes.NewReader(encoded)).read())
	if got.Notice == nil || *got.Notice != *sent.Notice || !got.Full || !got.Accepting || !got.Optional || got.Leading {
		t.Errorf("got %+v", got)
	}
	plain := new(pb.Message)
	if err := (proto.UnmarshalOptions{DiscardUnknown: true}).Unmarshal(encoded[headerSize:], plain); err != nil || !proto.Equal(plain, sent.Raft) {
		t.Errorf("Raft's part is %v: %v", plain, err)
	}
}

func TestADigestSaysNothingWithoutTheSecret(t *testing.T) {
	digest := func(secret, fingerprint string) string {
		return (&Member{keys: must(keysOf(secret))}).digestOf([]byte(fingerprint))
	}
	first := digest("secret", "one")
	if first != digest("secret", "one") || first == digest("secret", "two") || first == digest("another", "one") {
		t.Error("the digest does not depend on exactly the secret and the fingerprint")
	}
}

func FuzzFindNotice(f *testing.F) {
	f.Add(must(appendNotice([]byte{0xc8, 0x3e, 1}, heartbeatWithNotice().Notice)))
	f.Fuzz(func(t *testing.T, input []byte) {
		notice, err := findNotice(input)
		if err != nil || notice == nil {
			return
		}
		if again := must(findNotice(must(appendNotice(nil, notice)))); *again != *notice {
			t.Fatalf("%+v became %+v", notice, again)
		}
	})
}
