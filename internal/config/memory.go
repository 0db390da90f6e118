package config

import (
	"io/fs"
	"os"
	"path"
	"strconv"
	"strings"

	"github.com/pbnjay/memory"
)

// assumedMemory stands in on a system that does not tell its size.
const assumedMemory = 4 << 30

// usableMemory returns the machine's memory, or the container's if that is less.
func usableMemory() int64 {
	total := int64(memory.TotalMemory())
	if total <= 0 {
		total = assumedMemory
	}
	return withinControlGroup(os.DirFS("/"), total)
}

// withinControlGroup lowers total to the tightest Linux control group limit
// over this process. A limit on any ancestor applies too, and inside a container
// only the root of the hierarchy may be visible, so every level is tried.
func withinControlGroup(root fs.FS, total int64) int64 {
	memberships, err := fs.ReadFile(root, "proc/self/cgroup")
	if err != nil {
		return total
	}
	for line := range strings.Lines(string(memberships)) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		if len(fields) != 3 {
			continue
		}
		mount, file := "sys/fs/cgroup", "memory.max"
		if strings.Contains(fields[1], "memory") {
			mount, file = "sys/fs/cgroup/memory", "memory.limit_in_bytes"
		} else if fields[1] != "" {
			continue
		}
		for group := path.Clean("/" + fields[2]); ; group = path.Dir(group) {
			if text, err := fs.ReadFile(root, path.Join(mount, group, file)); err == nil {
				if limit, err := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64); err == nil && limit > 0 {
					total = min(total, limit)
				}
			}
			if group == "/" {
				break
			}
		}
	}
	return total
}
