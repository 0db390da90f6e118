package cli

import (
	"fmt"
	"io"
	"net/http"
	"os"

	"github.com/spf13/cobra"

	"github.com/towline-mq/towline/internal/store"
)

func newBackupCommand() *cobra.Command {
	o := newOperator("backup FILE", "Copy a running broker's queues and messages to a file", backUp)
	o.Long = `Copy all that a running broker has confirmed so far to FILE, while its clients
carry on; FILE - is standard output. It needs the permission manage on #.

The file gets its name only once it is whole, checked and synced.
'towline restore' builds a data directory from it.`
	o.Example = `  towline backup monday.backup
  towline backup - | zstd > monday.backup.zst`
	o.ValidArgsFunction = nil
	return o.Command
}

func backUp(o *operator, arguments []string) error {
	path := arguments[0]
	save, err := backupTarget(o, path)
	if err != nil {
		return err
	}
	body, err := o.request(http.MethodGet, "/backup", nil)
	if err != nil {
		return err
	}
	defer func() { _ = body.Close() }()
	// The target sees a clean end only if the backup has one.
	checked, writer := io.Pipe()
	defer func() { _ = checked.Close() }()
	go func() { _ = writer.CloseWithError(store.CheckBackup(io.TeeReader(body, writer))) }()
	meter := newProgress(checked, o.ErrOrStderr(), "backing up", -1)
	err = save(meter)
	if meter.clear(); err != nil || path == "-" {
		return err
	}
	answer := struct {
		File  string `json:"file"`
		Bytes int64  `json:"bytes"`
	}{path, meter.seen}
	return o.say(answer, "Wrote %s (%s).", path, sizeText(meter.seen))
}

// backupTarget finds a path that cannot be written before the broker does any work.
func backupTarget(o *operator, path string) (save func(io.Reader) error, err error) {
	buffer := make([]byte, 256<<10)
	if path == "-" {
		if isTerminal(o.OutOrStdout()) {
			return nil, usageError("standard output is a terminal; redirect it, or name a file")
		}
		return func(backup io.Reader) error {
			_, err := io.CopyBuffer(struct{ io.Writer }{o.OutOrStdout()}, backup, buffer)
			return err
		}, nil
	}
	info, missing := os.Stat(path)
	if (missing == nil && info.IsDir()) || os.IsPathSeparator(path[len(path)-1]) {
		return nil, fmt.Errorf("%s is a directory; name the backup's file", path)
	}
	files, err := newBodyFiles(path, true)
	if err != nil {
		return nil, err
	}
	if missing != nil {
		files.mode = 0o600
	}
	return func(backup io.Reader) error {
		if _, err := files.write(backup, buffer); err != nil {
			return err
		}
		return files.sync()
	}, nil
}
