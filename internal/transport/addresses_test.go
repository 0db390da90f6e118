package transport

import (
	"slices"
	"testing"
)

func TestAddressesSplitAtCommasOutsidePasswords(t *testing.T) {
	for list, want := range map[string][]string{
		"":                               {""},
		"a:1":                            {"a:1"},
		"a:1, b:2,c":                     {"a:1", "b:2", "c"},
		"a:1,":                           {"a:1", ""},
		"amqp://u:x,y,z@a":               {"amqp://u:x,y,z@a"},
		"amqps://u:x,y@a,b:2":            {"amqps://u:x,y@a", "amqps://u:x,y@b:2"},
		"amqps://u:x@a,v:y@b":            {"amqps://u:x@a", "amqps://v:y@b"},
		"wss://a/mq,amqp://u:x,y@b,c:99": {"wss://a/mq", "amqp://u:x,y@b", "amqp://u:x,y@c:99"},
	} {
		if got := SplitAddresses(list); !slices.Equal(got, want) {
			t.Errorf("%q: got %q, want %q", list, got, want)
		}
	}
}
