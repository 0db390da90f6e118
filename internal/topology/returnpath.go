package topology

// Caller is a connection that another broker has made to this one. It lists the
// brokers that reach the caller by dialling, each as the path from that broker to
// the caller, both included. So a reply can retrace any request's steps.
type Caller [][]BrokerID

// ReturnPath is the first step of the replies for one broker: a target, or else a caller.
type ReturnPath struct {
	Target *Target
	// Without a Target, Caller is an index into the callers, and Path is the one that it gave.
	Caller int
	Path   []BrokerID
}

// ReturnPaths finds the way to each broker that may get replies. The callers are
// listed oldest first. It prefers a path back through one of them: the shortest,
// and of those the newest, since an older connection from the same broker may be dead.
func (n *Network) ReturnPaths(callers []Caller) map[BrokerID]ReturnPath {
	found := n.pathsDownstream()
	for index, caller := range callers {
		for _, path := range caller {
			if best := found[path[0]].Path; best == nil || len(path) <= len(best) {
				found[path[0]] = ReturnPath{Caller: index, Path: path}
			}
		}
	}
	return found
}

// pathsDownstream gives each broker downstream the first step of a shortest path,
// so that no reply goes in a circle. Among equals it takes a target that is connected.
func (n *Network) pathsDownstream() map[BrokerID]ReturnPath {
	type step struct {
		to  BrokerID
		via *Target
	}
	var steps []step
	for _, connected := range [...]bool{true, false} {
		for _, target := range n.usable {
			if target.Connected == connected {
				steps = append(steps, step{target.ID(), target})
			}
		}
	}
	found := map[BrokerID]ReturnPath{}
	for index := 0; index < len(steps); index++ {
		current := steps[index]
		reached := n.nodes[current.to]
		if reached == nil || found[current.to].Target != nil {
			continue
		}
		found[current.to] = ReturnPath{Target: current.via}
		for _, next := range reached.Targets {
			steps = append(steps, step{next, current.via})
		}
	}
	return found
}
