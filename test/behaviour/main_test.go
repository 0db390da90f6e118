// Package behaviour tests what the broker does for any client, against the real binary. Each scenario is written once,
// and runs for each protocol: driver_test.go has what a protocol must supply.
//
// No scenario waits for nothing to happen. It sends a later message and expects that one, or reads the operator's counts.
package behaviour

import (
	"os"
	"testing"

	. "github.com/towline-mq/towline/test/harness"
)

func TestMain(m *testing.M) { os.Exit(Main(m)) }

// The sizes of bodies. The broker streams a large one through a file.
const (
	smallBody = 100
	largeBody = int(JustLarge)
)

// scene is one run of a scenario: a broker, the protocol of its clients, and the size of their bodies.
type scene struct {
	*Broker
	t        *testing.T
	protocol protocol
	needs    []feature
	bodySize int
}

// newScene has small bodies and no broker yet. It skips the test if the protocol lacks what the scenario needs.
func newScene(t *testing.T, spoken protocol, needs []feature) scene {
	t.Helper()
	for _, need := range needs {
		if reason, lacking := spoken.lacks[need]; lacking {
			t.Skipf("%s has no %s: %s", spoken.name, need, reason)
		}
	}
	return scene{t: t, protocol: spoken, needs: needs, bodySize: smallBody}
}

// at returns the scene with another broker.
func (s scene) at(broker *Broker) scene {
	s.Broker = broker
	return s
}

// sized returns the scene with another size of bodies.
func (s scene) sized(bodySize int) scene {
	s.bodySize = bodySize
	return s
}

// run runs a scenario for each protocol and size, each time on a new broker.
func run(t *testing.T, config string, scenario func(*testing.T, scene), needs ...feature) {
	eachProtocol(t, func(t *testing.T, s scene) {
		for name, bodySize := range map[string]int{"small": smallBody, "large": largeBody} {
			inParallel(t, name, func(t *testing.T) {
				scenario(t, scene{Start(t, config), t, s.protocol, needs, bodySize})
			})
		}
	}, needs...)
}

// eachProtocol runs a scenario that starts its own brokers.
func eachProtocol(t *testing.T, scenario func(*testing.T, scene), needs ...feature) {
	t.Parallel()
	for _, each := range protocols {
		inParallel(t, each.name, func(t *testing.T) { scenario(t, newScene(t, each, needs)) })
	}
}

// eachPair runs a scenario that starts its own brokers, from each protocol to each, itself included.
func eachPair(t *testing.T, scenario func(t *testing.T, from, to scene), needs ...feature) {
	t.Parallel()
	for _, from := range protocols {
		for _, to := range protocols {
			inParallel(t, from.name+"-to-"+to.name, func(t *testing.T) {
				scenario(t, newScene(t, from, needs), newScene(t, to, needs))
			})
		}
	}
}

// runPairs is eachPair with one broker for both sides.
func runPairs(t *testing.T, scenario func(t *testing.T, from, to scene), needs ...feature) {
	eachPair(t, func(t *testing.T, from, to scene) {
		broker := Start(t, "")
		scenario(t, from.at(broker), to.at(broker))
	}, needs...)
}

func inParallel(t *testing.T, name string, test func(*testing.T)) {
	t.Run(name, func(t *testing.T) {
		t.Parallel()
		test(t)
	})
}
