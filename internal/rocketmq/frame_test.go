package rocketmq

import (
	"bytes"
	"encoding/json"
	"errors"
	"math"
	"reflect"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"
)

// javaSend is a header as fastjson writes it.
const javaSend = `{"code":310,"extFields":{"a":"makers","b":"orders","c":"TBW102","d":"4","e":"2","f":"769","g":"1700000000000","h":"7",` +
	`"i":"KEYS\u0001k1 k2\u0002UNIQ_KEY\u00017F00\u0002WAIT\u0001true\u0002TAGS\u0001é\"\\\/\n\uD83D\uDE00","j":"0","k":"false","m":"false"},` +
	`"flag":0,"language":"JAVA","opaque":12,"serializeTypeCurrentRPC":"JSON","version":479}`

func framed(encoding Encoding, header, body string) []byte {
	wire := appendInt32(nil, int32(lengthSize+len(header)+len(body)))
	wire = appendInt32(wire, int32(encoding)<<24|int32(len(header)))
	return append(append(wire, header...), body...)
}

func decode(t testing.TB, wire []byte) *Frame {
	t.Helper()
	frame, err := new(Decoder).Decode(wire)
	if err != nil {
		t.Fatalf("%q: %v", wire, err)
	}
	return frame
}

func TestAJavaSendIsRead(t *testing.T) {
	frame := decode(t, framed(JSON, javaSend, "body"))
	var got SendRequest
	if err := got.Read(frame); err != nil {
		t.Fatal(err)
	}
	want := SendRequest{
		Group: []byte("makers"), Topic: []byte("orders"), Queue: 2, SysFlag: 769, Flag: 7, BornTime: 1700000000000, MaxReconsumeTimes: 16,
		Properties: []byte("KEYS\x01k1 k2\x02UNIQ_KEY\x017F00\x02WAIT\x01true\x02TAGS\x01é\"\\/\n😀"),
	}
	if !reflect.DeepEqual(got, want) || frame.Header != (Header{Code: SendShort, Opaque: 12}) || string(frame.Body) != "body" {
		t.Errorf("got %+v in %+v", got, frame)
	}
}

func TestWhatOtherWritersPutInAHeaderIsRead(t *testing.T) {
	for header, want := range map[string]string{
		`{"code":1,"extFields":null,"remark":null}`:                               "",
		`{ "code" : 1 , "extFields" : { "x" : 12 , "y" : null } }`:                "12",
		`{"other":{"a":[1,{"b":"}"}],"c":-1.5E3},"code":1,"extFields":{"x":"y"}}`: "y",
		`{"code":1,"extFields":{"x":"\ud800a\udc00\ud800\u0041"}}`:                "\ufffda\ufffd\ufffdA",
	} {
		frame := decode(t, framed(JSON, header, ""))
		if got := frame.Field("x"); frame.Code != 1 || string(got) != want || frame.Field("y") != nil {
			t.Errorf("%s: got %q, want %q", header, got, want)
		}
	}
}

func TestABadFrameIsMalformed(t *testing.T) {
	binaryStart := strings.Repeat("\x00", 13)
	for name, wire := range map[string][]byte{
		"short":           {0, 0, 0},
		"too long":        {1, 0, 0, 0, 0, 0, 0, 2},
		"long header":     {0, 0, 0, 4, 0, 0, 0, 1},
		"encoding":        framed(2, "{}", ""),
		"no object":       framed(JSON, "[]", ""),
		"unfinished":      framed(JSON, `{"code":1`, ""),
		"more":            framed(JSON, `{"code":1}x`, ""),
		"code":            framed(JSON, `{"code":"x"}`, ""),
		"wide opaque":     framed(JSON, `{"opaque":4294967296}`, ""),
		"escape":          framed(JSON, `{"remark":"\u12"}`, ""),
		"deep":            framed(JSON, `{"x":`+strings.Repeat("[", 1<<20), ""),
		"fields":          framed(JSON, `{"extFields":{`+strings.Repeat(`"a":"b",`, MaxFields)+`"a":"b"}}`, ""),
		"negative remark": framed(Binary, binaryStart+"\xff\xff\xff\xff\x00\x00\x00\x00", ""),
		"long field":      framed(Binary, binaryStart+"\x00\x00\x00\x00\x00\x00\x00\x03\x00\x09x", ""),
	} {
		if _, err := new(Decoder).Decode(wire); !errors.Is(err, ErrMalformed) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestDetect(t *testing.T) {
	binaryFrame := Begin(nil, Header{Encoding: Binary, Code: GetRoute}, "")
	for first, want := range map[string]bool{
		string(framed(JSON, javaSend, "")): true,
		string(binaryFrame.End(0)):         true,
		"\x00\x00\x01\x52\x01ActiveMQ":     false,
		"AMQP\x00\x01\x00\x00":             false,
		strings.Repeat("\x00", 16):         false,
	} {
		if is, sure := Detect([]byte(first)); is != want || !sure {
			t.Errorf("%.20q: got %t, %t", first, is, sure)
		}
	}
	if _, sure := Detect([]byte("\x00\x00\x01\x52\x01Act")); sure {
		t.Error("eight bytes were enough")
	}
}

func TestParseNumberAgreesWithStrconv(t *testing.T) {
	for _, text := range []string{"", "-", "0", "-12", "1.0", " 1", "9223372036854775807", "9223372036854775808", "-9223372036854775808",
		"-9223372036854775809", "18446744073709551617"} {
		want, err := strconv.ParseInt(text, 10, 64)
		if got, valid := ParseNumber([]byte(text)); valid != (err == nil) || (valid && got != want) {
			t.Errorf("%q: got %d, %t", text, got, valid)
		}
	}
}

func TestASendAndItsAnswerAllocateNothing(t *testing.T) {
	var decoder Decoder
	var request SendRequest
	wire, out := framed(JSON, javaSend, "body"), make([]byte, 0, 512)
	allocations := testing.AllocsPerRun(10, func() {
		frame, _ := decoder.Decode(wire)
		_ = request.Read(frame)
		answer := Begin(out, frame.Answer(Success), "")
		answer.Bytes("msgId", Property(request.Properties, UniqueKeyProperty))
		answer.Number("queueOffset", math.MaxInt64)
		answer.End(0)
		decoder.Trim()
	})
	if allocations > 0 {
		t.Errorf("%v allocations", allocations)
	}
}

// FuzzDecode checks that no frame panics, and that a header which encoding/json reads is read alike.
func FuzzDecode(f *testing.F) {
	f.Add(false, javaSend)
	f.Add(false, `{"code":11,"extFields":{"queueOffset":"x","sysFlag":"99999999999"}}`)
	f.Add(true, strings.Repeat("\x00", 20)+"\x08\x00\x01e\x00\x00\x00\x017")
	f.Fuzz(func(t *testing.T, isBinary bool, header string) {
		encoding := JSON
		if isBinary {
			encoding = Binary
		}
		Detect([]byte(header))
		_, _ = new(Decoder).Decode([]byte(header))
		frame, err := new(Decoder).Decode(framed(encoding, header, ""))
		if err != nil {
			return
		}
		_ = new(SendRequest).Read(frame)
		_ = new(PullRequest).Read(frame)
		var members map[string]json.RawMessage
		var fields map[string]*string
		if isBinary || !utf8.ValidString(header) || json.Unmarshal([]byte(header), &members) != nil || json.Unmarshal(members["extFields"], &fields) != nil {
			return
		}
		for name, value := range fields {
			found := value == nil
			for _, each := range frame.Fields {
				found = found || (string(each.Name) == name && string(each.Value) == *value)
			}
			if !found {
				t.Errorf("%q is not %q in %q", name, *value, frame.Fields)
			}
		}
	})
}

// FuzzBuilder checks that what is written is read again, and is standard JSON.
func FuzzBuilder(f *testing.F) {
	f.Add(int16(310), int32(-1), "a \"remark\"\n", "a\x01b\x02\\", int64(math.MinInt64), []byte("body"))
	f.Fuzz(func(t *testing.T, code int16, opaque int32, remark, text string, number int64, body []byte) {
		for _, encoding := range []Encoding{JSON, Binary} {
			header := Header{Encoding: encoding, Code: Code(code), Opaque: opaque, Flag: AnswerFlag}
			built := Begin([]byte("before"), header, remark)
			built.Text("text", text)
			built.Number("number", number)
			wire := built.EndWith(body)[len("before"):]
			frame := decode(t, wire)
			read, _ := frame.Number("number")
			if frame.Header != header || frame.Version != Version || string(frame.Remark) != remark || string(frame.Field("text")) != text ||
				read != number || !bytes.Equal(frame.Body, body) {
				t.Errorf("got %+v", frame)
			}
			if encoding == JSON && !json.Valid(wire[PrefixSize:len(wire)-len(body)]) {
				t.Errorf("%q is not JSON", wire)
			}
		}
	})
}
