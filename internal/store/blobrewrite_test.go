package store

import (
	"bytes"
	"io"
	"testing"

	"github.com/towline-mq/towline/internal/store/simdisk"
)

func TestARewrittenBlobIsAsIfItWasWrittenSo(t *testing.T) {
	r := mustLoad(t, smallOptions(simdisk.New(0)))
	first := content(1, 3*pieceContent+100)
	written := func(data []byte) *Blob {
		blob, err := r.CreateBlob()
		must(t, err)
		t.Cleanup(blob.Abort)
		_, err = blob.Write(data)
		must(t, err)
		return blob
	}
	for _, offset := range []int64{0, pieceContent - 3, 2 * pieceContent, 3*pieceContent - 3, 3*pieceContent + 92} {
		want := bytes.Clone(first)
		copy(want[offset:], "replaced")
		rewritten, direct := written(first), written(want)
		must(t, rewritten.Rewrite(offset, []byte("replaced")))
		must(t, direct.Finish())
		reader, err := rewritten.ReadBack()
		must(t, err)
		got, err := io.ReadAll(reader)
		if err != nil || !bytes.Equal(got, want) || rewritten.Digest() != direct.Digest() {
			t.Errorf("at %d it differs, or its digest does: %v", offset, err)
		}
	}
	if written(first).Rewrite(int64(len(first))-1, []byte("no")) == nil {
		t.Error("bytes past the end were replaced")
	}
}
