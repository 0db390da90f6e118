package cluster

import (
	"fmt"
	"net"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/Azure/go-amqp"

	"github.com/towline-mq/towline/client"
	. "github.com/towline-mq/towline/test/harness"
)

func TestEveryMemberServesEveryDestination(t *testing.T) {
	c, _, _ := start(t, "")
	for _, size := range []Size{Small, JustLarge, Large} {
		topic := fmt.Sprint("topic://news.", size)
		var subscribers []*Receiver
		for _, each := range c.All() {
			subscribers = append(subscribers, each.Connect().Receiver(topic))
			each.Connect().Sender("work").Send(size.Message(each.Name), size.Message(each.Name+"!", NonPersistent))
		}
		c.Members["b"].Connect().Sender(topic).Send(size.Message("flash"))
		for index, each := range c.All() {
			subscribers[index].Consume("flash")
			receiver := each.Connect().Receiver("work", NoCredit)
			receiver.Grant(2)
			receiver.Consume(each.Name, each.Name+"!")
			receiver.Close()
		}
	}
}

func TestGroupsHoldAcrossMembers(t *testing.T) {
	_, leader, followers := start(t, "")
	first, second := followers[0].Connect().Receiver("work"), followers[1].Connect().Receiver("work")
	sender := leader.Connect().Sender("work")
	sender.Send(Small.Messages(Labels("g", 3), Group("g"))...)
	if first.Peer.RoundTrip(); leader.Queue("work").InFlight != 3 {
		t.Fatalf("the queue is %+v", leader.Queue("work"))
	}
	first.Consume("g1", "g2", "g3")
	second.ExpectNothing()

	first.Close()
	sender.Send(Small.Messages(Labels("o", 2), Ordering("o"))...)
	head := second.Expect("o1")
	third := followers[0].Connect().Receiver("work")
	third.ExpectNothing()
	head.Accept()
	second.Close()
	third.Consume("o2")
}

func TestMembersAdvertiseEachOther(t *testing.T) {
	c, _, _ := start(t, "")
	for _, at := range c.All() {
		var want []string
		for _, other := range c.All(at) {
			want = append(want, "amqp://"+other.Address)
		}
		var got []string
		servers, _ := at.Connect().Conn.Properties()["failover-server-list"].([]any)
		for _, each := range servers {
			server := each.(map[string]any)
			got = append(got, fmt.Sprintf("%s://%s:%d", server["scheme"], server["network-host"], server["port"]))
		}
		Equal(t, "the list of "+at.Name, got, want)
	}
}

func TestClientsKeepTheirIdentityThroughAFollower(t *testing.T) {
	t.Parallel()
	issuer := NewIssuer(t)
	certFile, keyFile := issuer.Issue("broker")
	user := Command(t, "user", "ann", "--role", "orders")
	user.Stdin = strings.NewReader("sesame")
	c := NewCluster(t, fmt.Sprintf(`
		listen.amqps = "127.0.0.1:0"
		listen.https = "127.0.0.1:0"
		tls = {cert_file = '%s', key_file = '%s', client_ca_file = '%s'}
		role = [{name = "orders", send = "orders", create = "orders"}, {name = "all", manage = "#", send = "#", create = "#"}]
		[[user]]
		name = "device"
		certificate_name = "device-1"
		roles = "all"
		%s`, certFile, keyFile, issuer.File, must(user.Output())(t)), "a", "b", "c")
	c.Start()
	follower := c.Members["b"] // the first by name founds the cluster, and leads
	secure := regexp.MustCompile(`amqps=(\S+) https=(\S+)`).FindStringSubmatch(follower.Log())
	certFile, keyFile = issuer.Issue("device-1")
	asDevice := func(url string, arguments ...string) string {
		output, err := Command(t, append(arguments, "--url", url, "--ca-file", issuer.File, "--cert-file", certFile, "--key-file", keyFile)...).CombinedOutput()
		if err != nil {
			t.Fatalf("%q: %v: %s", arguments, err, output)
		}
		return strings.Join(strings.Fields(string(output)), " ")
	}

	socket := must(net.Dial("tcp", follower.Address))(t)
	ann := must(amqp.NewConn(Context(t), socket, &amqp.ConnOptions{ContainerID: "till", SASLType: amqp.SASLTypePlain("ann", "sesame")}))(t)
	defer ann.Close()
	session := must(ann.NewSession(Context(t), nil))(t)
	must(session.NewSender(Context(t), "orders", nil))(t)
	_, err := session.NewSender(Context(t), "salaries", nil)
	Refused(t, err, amqp.ErrCondUnauthorizedAccess, "ann")
	_, err = client.Dial(Context(t), follower.Address, &client.Options{User: "ann", Password: "wrong"})
	Fails(t, err)

	asDevice("amqps://"+secure[1], "send", "salaries", "one")
	asDevice("wss://"+secure[2], "send", "salaries", "two")
	Mentions(t, asDevice("https://"+secure[2], "connection", "list"), "till ann "+socket.LocalAddr().String()+" amqp")
	Mentions(t, asDevice("https://"+secure[2], "queue", "purge", "salaries", "--yes"), "2 messages")
	Mentions(t, c.Members["a"].Log(), `msg="operator's command" user=device`, "mechanism=EXTERNAL")
	status, _ := follower.HTTP(http.MethodGet, "/api/v1/cluster")
	Equal(t, "the status without a login", status, http.StatusUnauthorized)
}

func TestOperatorsSeeRolesAndLag(t *testing.T) {
	_, leader, followers := start(t, "")
	away := followers[1]
	away.Kill()
	leader.Connect().Sender("work").Send(Small.Message("m"))
	Eventually(t, func() error {
		members := followers[0].Cluster().Members
		if at := slices.IndexFunc(members, func(each MemberStatus) bool { return each.Name == away.Name }); members[at].Up || members[at].Lag == 0 {
			return fmt.Errorf("the members are %+v", members)
		}
		return nil
	})
	Mentions(t, run(t, followers[0], "cluster"), "Leader: "+leader.Name, leader.Name+" leader up 0", followers[0].Name+" follower up", away.Name+" follower down")
	_, metrics := leader.HTTP(http.MethodGet, "/metrics")
	Mentions(t, metrics, "towline_cluster_leading 1", `towline_queue_enqueued_total{queue="work"} 1`,
		fmt.Sprintf("towline_cluster_member_up{member=%q} 0", away.Name), fmt.Sprintf("towline_cluster_member_lag_entries{member=%q} ", away.Name))
	_, metrics = followers[0].HTTP(http.MethodGet, "/metrics")
	Mentions(t, metrics, "towline_cluster_leading 0", "towline_cluster_has_leader 1", fmt.Sprintf(`towline_cluster_member_role{member=%q,role="leader"} 1`, leader.Name))

	backup := t.TempDir() + "/backup"
	run(t, followers[0], "backup", backup)
	single := New(t, t.TempDir()+"/data", "")
	must(Command(t, "restore", backup, "--data", single.Data).Output())(t)
	single.Start()
	single.Connect().Receiver("work").Consume("m")
	Mentions(t, refusal(t, &Member{Broker: single}, "cluster", "transfer"), "single broker")
}

func TestAClusterIsOneBrokerToRouting(t *testing.T) {
	t.Parallel()
	depot := Start(t, "[[queue]]\nname = 'reports'\n[[queue]]\nname = 'orders'")
	c := StartCluster(t, fmt.Sprintf("[[queue]]\nname = 'orders'\n[routing]\ntargets = [%q]\n", depot.Address))
	leader, followers := c.Roles()
	edge := Start(t, fmt.Sprintf("[routing]\ntargets = [[%q, %q, %q]]\n", leader.Address, followers[0].Address, followers[1].Address))
	edge.AwaitLog("a route is up", 1)
	identity := func(at *Broker, field string) string {
		_, body := at.HTTP(http.MethodGet, "/api/v1/routes")
		return regexp.MustCompile(`"` + field + `":"\w+`).FindString(body)[len(field)+4:]
	}
	before := identity(leader.Broker, "id")

	orders, reports := edge.Connect().Sender("orders"), edge.Connect().Sender("reports")
	labels := Labels("m", 600)
	for third := range 3 {
		for _, sender := range []*Sender{orders, reports} {
			sender.Send(Small.Messages(labels[200*third:][:200])...)
		}
		switch third {
		case 0:
			leader.Kill()
		case 1:
			leader.Start()
			c.Leader()
			followers[0].Stop()
		}
	}
	orders.Send(Large.Message("last"))
	leader = c.Leader()
	followers[1].Connect().Sender("orders").Send(Small.Message("local", Priority(0)))
	leader.AwaitDepth("orders", len(labels)+2)
	leader.Connect().Receiver("orders").Consume(append(labels, "last", "local")...)
	receiver := depot.Connect().Receiver("reports")
	receiver.Consume(labels...)
	receiver.ExpectNothing()
	Equal(t, "orders at the depot", depot.Queue("orders").Depth, 0)
	Equal(t, "the identity", []string{identity(leader.Broker, "id"), identity(edge, "broker_id")}, []string{before, before})
}
