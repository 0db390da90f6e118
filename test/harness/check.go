package harness

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/Azure/go-amqp"
)

// Patience is how long a test waits for what should happen. Only a failing
// test waits that long.
const Patience = time.Minute

// Context returns a context that ends when patience does.
func Context(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	t.Cleanup(cancel)
	return ctx
}

// Check fails the test on an error.
func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Equal fails the test unless the two values are deeply equal.
func Equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%s: got %.2000s, want %.2000s", what, fmt.Sprintf("%+v", got), fmt.Sprintf("%+v", want))
	}
}

// Mentions fails the test unless the text has each of the words.
func Mentions(t testing.TB, text string, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			t.Fatalf("want a mention of %q in: %s", word, text)
		}
	}
}

// Refused fails the test unless err is the broker's answer to go-amqp, with
// that condition and each of the words in its description.
func Refused(t testing.TB, err error, condition amqp.ErrCond, words ...string) {
	t.Helper()
	var reason *amqp.Error
	if !errors.As(err, &reason) || reason.Condition != condition {
		t.Fatalf("got %v, want a refusal with %s", err, condition)
	}
	Mentions(t, reason.Description, words...)
}

// Eventually polls until the condition returns nil, or fails with its last error.
func Eventually(t testing.TB, condition func() error) {
	t.Helper()
	deadline := time.Now().Add(Patience)
	for pause := time.Millisecond; ; pause = min(2*pause, 50*time.Millisecond) {
		err := condition()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("after %v: %v", Patience, err)
		}
		time.Sleep(pause)
	}
}

// NotBefore fails the test if less than wait has passed since start. The
// broker's times are whole milliseconds.
func NotBefore(t testing.TB, start time.Time, wait time.Duration) {
	t.Helper()
	if passed := time.Since(start); passed < wait-2*time.Millisecond {
		t.Fatalf("it took %v, and should take at least %v", passed, wait)
	}
}
