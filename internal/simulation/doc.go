// Package simulation has only tests. They run the real engine, store and replica
// on a simulated clock, disk and network, from one goroutine, so that a seed
// replays a run. docs/guarantees.md says how to run them.
package simulation
