package transport

import (
	"crypto/tls"
	"net"
	"testing"
)

func TestARelayedClientHasReachedItsMemberWhateverTheLeaderAdvertises(t *testing.T) {
	near, _ := net.Pipe()
	atMember := Origin{Address: "10.0.0.9:4000", Scheme: "amqp", Reached: "member.example.com:5672", Via: "b"}
	relayed := OriginOf(Relayed(tls.Server(near, new(tls.Config)), atMember, func() {}))
	leader := Advertised{"amqp": "leader.example.com:5672"}
	if relayed != atMember || leader.For(relayed) != atMember.Reached {
		t.Errorf("the leader sees %+v, and advertises %s", relayed, leader.For(relayed))
	}
	for scheme, want := range map[string]string{"amqp": leader["amqp"], "amqps": "10.0.0.1:5671"} {
		if got := leader.For(Origin{Scheme: scheme, Reached: "10.0.0.1:5671"}); got != want {
			t.Errorf("its own %s client is given %s, want %s", scheme, got, want)
		}
	}
}
