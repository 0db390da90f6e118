package cluster

import (
	"net/http"
	"strings"
	"testing"

	. "github.com/towline-mq/towline/test/harness"
)

func TestReadinessNamesNoMemberAndNoAddress(t *testing.T) {
	t.Parallel()
	c := NewCluster(t, "", "alpha", "beta", "gamma")
	alone := c.Members["alpha"]
	alone.Start()
	alone.AwaitCause(`the member "beta" at 127.0.0.1:`)
	Mentions(t, alone.Log(), "member=beta address=127.0.0.1:")
	status, body := alone.HTTP(http.MethodGet, "/readyz")
	Equal(t, "the status", status, http.StatusServiceUnavailable)
	Equal(t, "the answer", strings.TrimSpace(body), `{"state":"waiting","cause":"this member has yet to join the cluster","disk_full":false}`)
}

func TestARemovalIsRefusedOnceAnotherBrokerHasTheName(t *testing.T) {
	c, leader, followers := start(t, "")
	replaced := followers[0]
	var id string
	replaced.AwaitSeen(func(seen MemberStatus) bool {
		id = seen.ID
		return true
	})
	replaced.Kill()
	replaced.Wipe()
	c.Start()

	status, body := leader.HTTP(http.MethodDelete, "/api/v1/cluster/members/"+replaced.Name+"?id="+id)
	Equal(t, "the status", status, http.StatusConflict)
	Mentions(t, body, "another broker has become the member")
	status, _ = leader.HTTP(http.MethodDelete, "/api/v1/cluster/members/"+replaced.Name+"?id=")
	Equal(t, "the status for an empty id", status, http.StatusBadRequest)
	Equal(t, "members", len(leader.Cluster().Members), 3)
}

func TestATransferFromAMemberThatDoesNotLeadChangesNothing(t *testing.T) {
	c, leader, followers := start(t, "")
	wish := strings.NewReader(`{"from": "` + followers[0].Name + `"}`)
	response := must(http.Post("http://"+leader.HTTPAddress+"/api/v1/cluster/transfer", "application/json", wish))(t)
	Check(t, response.Body.Close())
	Equal(t, "the status", response.StatusCode, http.StatusConflict)
	Equal(t, "the leader", c.Leader().Name, leader.Name)
}
