package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// key is one entry of a table's schema.
type key struct {
	name string
	read func(*node) error
	keys []key // those inside a table, or inside each table of a list
	list bool
}

func setting[T any](name string, target *T, parse parser[T]) key {
	return key{name: name, read: func(entry *node) (err error) {
		*target, err = parse(entry.value)
		return err
	}}
}

func table(name string, keys ...key) key {
	return key{name: name, keys: keys, read: func(entry *node) error {
		if _, ok := entry.value.(map[string]any); !ok {
			return fmt.Errorf("must be a table, written [%s]", name)
		}
		return readTable(entry, name, keys)
	}}
}

// eachTable visits the tables of a list.
func eachTable(list *node, visit func(*node) error) error {
	notTables := fmt.Errorf("must be a list of tables, each written [[%s]]", list.key)
	if _, ok := list.value.([]any); !ok {
		return notTables
	}
	for _, entry := range list.children {
		if _, ok := entry.value.(map[string]any); !ok {
			return notTables
		}
		if err := visit(entry); err != nil {
			return err
		}
	}
	return nil
}

// readTable reads the entries of the table called name, and stops at the first fault.
func readTable(table *node, name string, keys []key) error {
	for _, entry := range table.children {
		index := slices.IndexFunc(keys, func(k key) bool { return k.name == entry.key })
		if index < 0 {
			return errorAt(entry.line, "unknown key %q; %s", qualified(name, entry.key), advice(entry.key, keys))
		}
		if err := keys[index].read(entry); err != nil {
			if _, located := errors.AsType[*lineError](err); located {
				return err
			}
			return errorAt(entry.line, "%s: %v", qualified(name, entry.key), err)
		}
	}
	return nil
}

func qualified(table, name string) string {
	if table == "" {
		return name
	}
	return table + "." + name
}

// advice names the valid key nearest to an unknown one, and its table if that
// is another: TOML makes it easy to write a key under the wrong heading.
func advice(unknown string, siblings []key) string {
	unknown = strings.ToLower(unknown[:min(len(unknown), 64)])
	best, bestDistance := "", 0
	consider := func(keys []key, place string, penalty int) {
		for _, candidate := range keys {
			if distance := editDistance(unknown, candidate.name)*penalty + penalty; best == "" || distance < bestDistance {
				best, bestDistance = fmt.Sprintf("%q%s", candidate.name, place), distance
			}
		}
	}
	const elsewhere = 2
	consider(siblings, "", 1)
	root := rootKeys(new(Config))
	consider(root, ", which belongs before the first table", elsewhere)
	for _, table := range root {
		heading := "[" + table.name + "]"
		if table.list {
			heading = "[" + heading + "]"
		}
		consider(table.keys, ", which belongs under "+heading, elsewhere)
	}
	return "the nearest valid key is " + best
}

// editDistance counts the insertions, deletions and replacements between two words.
func editDistance(from, to string) int {
	row := make([]int, len(to)+1)
	for column := range row {
		row[column] = column
	}
	for line := range len(from) {
		diagonal := row[0]
		row[0] = line + 1
		for column := range len(to) {
			replace := diagonal
			if from[line] != to[column] {
				replace++
			}
			diagonal = row[column+1]
			row[column+1] = min(replace, row[column]+1, diagonal+1)
		}
	}
	return row[len(to)]
}
