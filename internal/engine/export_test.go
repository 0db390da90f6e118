package engine

import "github.com/towline-mq/towline/internal/topology"

const MaxGaps = maxGaps

func TrailOf(delivered *Event) *topology.Trail { return delivered.hop.Trail }
