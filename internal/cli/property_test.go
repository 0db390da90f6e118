package cli

import (
	"reflect"
	"strings"
	"testing"
)

func TestPropertyFlagKeepsTheGivenType(t *testing.T) {
	got := properties{}
	for _, argument := range []string{
		"postcode=01234", "equation=a=b, c", "empty=", "urgent:bool=TRUE", "tiny:byte=-128", "small:short=300",
		"count:Int= 010", "big:long=9007199254740993", "ratio:float=0.5", "price:double=1e3", "a:b:string= x",
	} {
		if err := got.Set(argument); err != nil {
			t.Fatalf("%s: %v", argument, err)
		}
	}
	want := properties{
		"postcode": "01234", "equation": "a=b, c", "empty": "", "urgent": true, "tiny": int8(-128), "small": int16(300),
		"count": int32(10), "big": int64(9007199254740993), "ratio": float32(0.5), "price": 1000.0, "a:b": " x",
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %#v\nwant %#v", got, want)
	}
}

func TestPropertyFlagNamesTheFault(t *testing.T) {
	for argument, want := range map[string]string{
		"colour":         "write NAME=VALUE",
		":int=1":         "no name",
		"taken=2":        "given twice",
		"n:integer=1":    `unknown type "integer"`,
		"n:byte=128":     "from -128 to 127",
		"n:int=1.5":      "not a whole number",
		"n:float=1e99":   "fits a float",
		"n:double=1,5":   "fits a double",
		"urgent:bool=no": "not true or false",
		"n=\xff":         "UTF-8",
	} {
		if err := (properties{"taken": "1"}).Set(argument); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", argument, err, want)
		}
	}
}
