//go:build !linux

package cli

// loosenTimers has nothing to set, since only Linux has a timer slack.
func loosenTimers() {}
