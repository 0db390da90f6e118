package engine

import "strings"

// patternTree finds the subscriber sets whose patterns choose a topic's name, by the rules of policy.Match.
// A pattern is a path of words from the root, so neither a change nor a search looks at unrelated patterns.
type patternTree struct {
	root patternNode
	// memory is what the nodes take, in bytes.
	memory int64

	// step counts the words that searches have read. A node is reached at most once in each.
	step          uint64
	reached, next []*patternNode
}

type patternNode struct {
	word   string
	parent *patternNode
	// A node with one child keeps it without a map, since most of a long pattern is such nodes.
	only     *patternNode
	children map[string]*patternNode
	// set has the pattern that ends here. It may be nil.
	set       *subscriberSet
	reachedAt uint64
}

// patternNodeBytes is a node's memory besides its word, with its place in its parent's map.
const patternNodeBytes = 128

// patternMemory returns the most that a pattern adds to a tree.
func patternMemory(pattern string) int64 {
	return int64(len(pattern) + (strings.Count(pattern, ".")+1)*patternNodeBytes)
}

func (n *patternNode) child(word string) *patternNode {
	if n.only != nil && n.only.word == word {
		return n.only
	}
	return n.children[word]
}

func (n *patternNode) isLeaf() bool { return n.only == nil && len(n.children) == 0 }

func (t *patternTree) isEmpty() bool { return t.root.isLeaf() }

// add returns the node at which the set's pattern ends.
func (t *patternTree) add(set *subscriberSet) *patternNode {
	at := &t.root
	for word := range strings.SplitSeq(set.topic, ".") {
		next := at.child(word)
		if next == nil {
			next = t.addChild(at, word)
		}
		at = next
	}
	at.set = set
	return at
}

func (t *patternTree) addChild(parent *patternNode, word string) *patternNode {
	added := &patternNode{word: strings.Clone(word), parent: parent}
	t.memory += patternNodeBytes + int64(len(word))
	switch {
	case parent.only == nil:
		parent.only = added
	case parent.children == nil:
		parent.children = map[string]*patternNode{added.word: added}
	default:
		parent.children[added.word] = added
	}
	return added
}

// remove takes out the pattern that ends at a node.
func (t *patternTree) remove(at *patternNode) {
	at.set = nil
	for ; at.parent != nil && at.set == nil && at.isLeaf(); at = at.parent {
		t.memory -= patternNodeBytes + int64(len(at.word))
		parent := at.parent
		if parent.only == at {
			parent.only = nil
		}
		delete(parent.children, at.word)
		if len(parent.children) == 0 {
			parent.children = nil
		}
	}
}

// appendMatches adds the sets whose patterns choose a name, and returns how many nodes it visited.
func (t *patternTree) appendMatches(sets []*subscriberSet, name string) (_ []*subscriberSet, visited int) {
	t.step++
	// A node is reached at most once in a step, but a final > may be found in several.
	began := t.step
	t.reach(&t.root)
	for word := range strings.SplitSeq(name, ".") {
		t.turn()
		visited += len(t.reached)
		for _, at := range t.reached {
			if rest := at.child(">"); rest != nil && rest.set != nil && rest.set.foundAt < began {
				rest.set.foundAt = began
				sets = append(sets, rest.set)
			}
			if at.word == "#" {
				t.reach(at)
			}
			t.reach(at.child("*"))
			t.reach(at.child(word))
		}
	}
	t.turn()
	for _, at := range t.reached {
		if at.set != nil && at.set.foundAt < began {
			sets = append(sets, at.set)
		}
	}
	visited += len(t.reached)
	t.turn()
	return sets, visited
}

// turn begins a step with the nodes that the last one reached.
func (t *patternTree) turn() {
	clear(t.reached)
	t.reached, t.next = t.next, t.reached[:0]
	t.step++
}

// reach adds a node, which may be nil, to those for the next word. A # that follows it may stand for no word.
func (t *patternTree) reach(at *patternNode) {
	for ; at != nil && at.reachedAt != t.step; at = at.child("#") {
		at.reachedAt = t.step
		t.next = append(t.next, at)
	}
}
