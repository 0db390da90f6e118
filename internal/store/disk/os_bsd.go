//go:build unix && !linux

package disk

import "golang.org/x/sys/unix"

func blockUnit(volume *unix.Statfs_t) int64 { return int64(volume.Bsize) }
