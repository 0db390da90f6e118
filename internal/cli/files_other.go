//go:build !linux

package cli

import "os"

// startWriteback does nothing: only Linux takes this hint.
func startWriteback(*os.File, int64, int64) {}
