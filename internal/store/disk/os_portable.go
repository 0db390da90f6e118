//go:build !linux

package disk

func (f *osFile) setDirect(bool) bool { return false }

func (f *osFile) Allocate(from, to int64) error { return f.fill(from, to) }

func (f *osFile) WriteBack(int64) error { return f.Sync() }

func (f *osFile) Sync() error { return classify(f.File.Sync()) }
