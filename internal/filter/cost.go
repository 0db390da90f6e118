package filter

import "math"

// cost is an estimate of processor time, in nanoseconds. It depends only on the filter and the message.
type cost int64

const (
	// unitCost is a unit of work, as callers count it.
	unitCost cost = 250

	nodeCost   cost = 15
	lookupCost cost = 60
	// propertyCost is for each property that a lookup passes over.
	propertyCost cost = 20
	// searchCost is for each part of a pattern between two %.
	searchCost cost = 20

	// These are for each byte of a value.
	digitCost     cost = 3
	anchoredCost  cost = 3
	shortTextCost cost = 1
	longTextCost  cost = 3
	automatonCost cost = 15
	// A string is hashed or compared at this many bytes in a nanosecond.
	comparedBytes = 16
)

// Unlimited is a limit on work that nothing reaches.
const Unlimited = math.MaxInt >> 8

// units rounds up, so that no evaluation is free.
func (c cost) units() int { return int((c + unitCost - 1) / unitCost) }

// Searched is a Source whose lookups search the message's properties.
type Searched interface {
	// Passed returns how many properties its lookups have passed over or compared so far.
	Passed() int
}

func passedCost(source Source) cost {
	if searched, ok := source.(Searched); ok {
		return cost(searched.Passed()) * propertyCost
	}
	return 0
}

// readCost is what an operator takes to compare or convert a value.
func (d dialect) readCost(value Value) cost {
	if d.converts() && value.text != "" && value.text[0] <= '9' {
		return cost(len(value.text)) * digitCost
	}
	return cost(len(value.text) / comparedBytes)
}

// costOn returns the most that matching a value of this length takes.
func (p *pattern) costOn(length int) cost {
	total := cost(min(len(p.head)+len(p.tail), length)) * anchoredCost
	var perByte cost
	for index := range p.middle {
		perByte = max(perByte, p.middle[index].byteCost())
	}
	return total + cost(len(p.middle))*searchCost + cost(length)*perByte
}

func (s *search) byteCost() cost {
	switch {
	case s.automaton != nil:
		return automatonCost
	case s.fallback != nil, s.before+s.after > 0:
		return longTextCost
	default:
		return shortTextCost
	}
}
