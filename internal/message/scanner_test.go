package message

import (
	"testing"

	"github.com/towline-mq/towline/internal/amqp"
)

func TestSectionScannerAgreesWithTheCodecAtEveryCut(t *testing.T) {
	nested := amqp.Described{Descriptor: amqp.Symbol("inner"), Value: []any{int64(1), "two"}}
	var body []byte
	ends := map[int]bool{0: true}
	for _, value := range []any{[]byte{}, make([]byte, 300), nil, true, int32(1 << 20), amqp.UUID{}, nested} {
		var err error
		body, err = amqp.AppendValue(body, amqp.Described{Descriptor: amqp.DescriptorValue, Value: value})
		if err != nil {
			t.Fatal(err)
		}
		ends[len(body)] = true
	}
	for cut := range len(body) + 1 {
		scanner := ScanSections(0)
		scanner.Scan(body[:cut])
		if scanner.Complete() != ends[cut] || scanner.Size() > int64(len(body)) {
			t.Fatalf("after %d bytes: %+v", cut, scanner)
		}
		scanner.Scan(body[cut:])
		if !scanner.Complete() || scanner.Broken() || scanner.Size() != int64(len(body)) {
			t.Fatalf("cut at %d: %+v", cut, scanner)
		}
		scanner.Scan([]byte{0x40})
		if !scanner.Broken() {
			t.Fatal("a value with no descriptor passes as a section")
		}
	}
}
