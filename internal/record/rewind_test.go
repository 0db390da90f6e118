package record_test

import (
	"encoding/hex"
	"reflect"
	"strings"
	"testing"

	"github.com/towline-mq/towline/internal/queue"
	"github.com/towline-mq/towline/internal/record"
)

var rewindSteps = []record.RewindStep{
	{Log: 2, Body: 12, Superseded: 20, Message: queue.Message{Position: 9, Arrived: 2000, Size: 3, Priority: 4}},
	{Moved: 10},
	{Log: 2, Body: 11, Message: queue.Message{Position: 11, Arrived: 3000, Size: 5, Group: []byte("g")}},
}

func rewindPart() record.RewindPart {
	part := record.BeginRewindPart(nil, 1)
	for index := range rewindSteps {
		part.Add(&rewindSteps[index])
	}
	return part.Part
}

func TestARewindPartHasItsBytesAndReadsBack(t *testing.T) {
	const want = "1f 01  00 02 03 14 04 09 02 03  0a  00 02 00 00 40 02 01 05 0167"
	part := rewindPart()
	if got := hex.EncodeToString(part); got != strings.ReplaceAll(want, " ", "") {
		t.Errorf("the part is %s, want %s", got, want)
	}
	var read []record.RewindStep
	err := part.Each(func(step *record.RewindStep) { read = append(read, *step) })
	if err != nil || part.Queue() != 1 || !reflect.DeepEqual(read, rewindSteps) {
		t.Errorf("it reads back as %+v, %v", read, err)
	}
	if part[:len(part)-1].Each(func(*record.RewindStep) {}) == nil {
		t.Error("a part that is cut short reads without an error")
	}
}
