package core

import "io"

// Backup writes a copy of all that has been confirmed so far, while the engine
// goes on. The files that it has yet to read stay on the disk, so the caller
// must not let the target block for ever.
func (c *Core) Backup(target io.Writer) error { return c.store.Backup(target) }
