package towline

import (
	"context"
	"net"

	"github.com/towline-mq/towline/internal/cluster"
	"github.com/towline-mq/towline/internal/core"
	"github.com/towline-mq/towline/internal/transport"
)

// spareRelays lets clients past limits.max_connections reach the leader, which tells them of the limit.
const spareRelays = 1024

func (b *Broker) newMember(settings *settings) (*cluster.Member, error) {
	return cluster.New(cluster.Options{
		Core: b.coreOptions(settings), Members: settings.Cluster.Members, Secret: settings.Cluster.Secret, ElectionTimeout: settings.Cluster.ElectionTimeout,
		Fingerprint: settings.Fingerprint(), Advertised: settings.advertised(),
		Listener: b.ports.cluster, Endpoints: b.endpoints(settings), MaxRelays: settings.Limits.MaxConnections + spareRelays,
		Lead:      func(leading *core.Core) cluster.Service { return b.startService(leading) },
		Ready:     func() { b.logPorts("ready") },
		Protocols: b.protocols,
	})
}

// endpoints says where clients reach each listener, unless the settings do. One that is open on every
// address has the member's host, and one on loopback is of use only to a cluster there.
func (b *Broker) endpoints(settings *settings) map[string]string {
	own, _, _ := net.SplitHostPort(settings.Cluster.Members[settings.Name])
	endpoints := map[string]string{}
	for _, each := range b.ports.each(&settings.Config) {
		host, _, _ := net.SplitHostPort(each.address)
		if host == "" || net.ParseIP(host).IsUnspecified() {
			host = own
		}
		_, port, _ := net.SplitHostPort(addressOf(*each.listener))
		if advertised := settings.advertised()[each.key]; advertised != "" {
			endpoints[each.key] = advertised
		} else if each.key != clusterKey && (transport.IsLoopback(own) || !transport.IsLoopback(host)) {
			endpoints[each.key] = net.JoinHostPort(host, port)
		}
	}
	return endpoints
}

// superviseMember stops in this order so that the clients hear why, and a command that removed the member gets its answer.
func (b *Broker) superviseMember() {
	b.awaitStop(b.member.Done())
	b.closeClientPorts()
	b.err = b.member.Close()
	ctx, cancel := context.WithTimeout(context.Background(), lastRequests)
	defer cancel()
	_ = b.web.Shutdown(ctx)
	b.closeListeners()
	close(b.done)
}
