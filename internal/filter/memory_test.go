package filter

import (
	"fmt"
	"runtime"
	"strings"
	"testing"
)

func TestMemoryIsCloseToWhatAnIndexedFilterTakes(t *testing.T) {
	many := func(format, separator string) string {
		parts := make([]string, 10_000)
		for i := range parts {
			parts[i] = fmt.Sprintf(format, i)
		}
		return strings.Join(parts, separator)
	}
	heap := func() int {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc)
	}
	for _, text := range []string{
		"a IN (" + many("'%036x-'", ",") + ")",
		"sql92: a IN (" + many("'%d'", ",") + ")",
		"tag:" + many("t%d", "||"),
		many("a = %d", " OR "),
		many("a%d", " OR "),
		many("%d", "+") + " = a",
		"a LIKE '" + many("a_%d", "%") + "'",
	} {
		before := heap()
		compiled, index := mustCompile(t, text), new(Index[int])
		index.Add(0, compiled)
		if taken, stated := heap()-before, int(compiled.Memory()+index.Memory()); 10*stated < 9*taken || stated > 2*taken {
			t.Errorf("%s takes %d bytes, and Memory says %d", excerpt(text), taken, stated)
		}
		runtime.KeepAlive(index)
	}
}
