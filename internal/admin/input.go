package admin

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/message"
)

const maxRequestSize = 8 << 20

// readQuery refuses what it does not know: an ignored ?dry_run=true would cost messages.
func readQuery(r *http.Request, known []string) (url.Values, error) {
	query, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return nil, invalid("the query is malformed: %v", err)
	}
	for name, values := range query {
		switch {
		case len(known) == 0:
			return nil, invalid("unknown query parameter %.50q: this route takes none", name)
		case !slices.Contains(known, name):
			return nil, invalid("unknown query parameter %.50q: this route takes %s", name, strings.Join(known, ", "))
		case len(values) > 1:
			return nil, invalid("the query parameter %q is given twice", name)
		}
	}
	return query, nil
}

// choice returns a parameter that is absent or one of the options.
func (c *call) choice(name string, options ...string) (string, error) {
	value := c.query.Get(name)
	if value != "" && !slices.Contains(options, value) {
		return "", invalid("%s is %.50q, and must be one of %s", name, value, strings.Join(options, ", "))
	}
	return value, nil
}

// readBody returns what frees the body's memory, for when the request has been served.
func (c *call) readBody(w http.ResponseWriter) (release func(), err error) {
	source := http.MaxBytesReader(w, c.request.Body, maxRequestSize)
	// A request that stops must not keep the broker attached.
	if attached, _ := c.server.enter(); attached != nil {
		attached.users.Done()
		c.body, release, err = attached.Gateway.ReadRequest(c.request.Context(), source)
	} else {
		release = func() {}
		c.body, err = io.ReadAll(source)
	}
	_, tooLarge := errors.AsType[*http.MaxBytesError](err)
	_, refused := errors.AsType[*broker.Error](err)
	switch {
	case tooLarge:
		return nil, fail(http.StatusRequestEntityTooLarge, "the request is larger than %d MiB; send larger messages over AMQP", maxRequestSize>>20)
	case err != nil && !refused:
		return nil, invalid("cannot read the request: %v", err)
	default:
		return release, err
	}
}

// decode reads one JSON object, and takes no body for an empty one.
func decode(body []byte, target any) error {
	switch body = bytes.TrimSpace(bytes.TrimPrefix(body, []byte("\ufeff"))); {
	case len(body) == 0:
		return nil
	case !utf8.Valid(body):
		return invalid("the request is not UTF-8")
	case body[0] != '{':
		return invalid("the request must be a JSON object")
	}
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(target)
	if wrong, is := errors.AsType[*json.UnmarshalTypeError](err); is {
		field := wrong.Field[strings.LastIndexByte(wrong.Field, '.')+1:]
		return invalid("the field %q must be %s, and is this: %.50s", field, jsonKind(wrong.Type), wrong.Value)
	}
	switch {
	case err != nil && strings.HasPrefix(err.Error(), "json: unknown field"):
		return invalid("the request has an %.100s; /api/v1/openapi.json lists the fields", strings.TrimPrefix(err.Error(), "json: "))
	case err != nil:
		return invalid("the request is not valid JSON: %v", err)
	case decoder.InputOffset() < int64(len(body)):
		return invalid("the request has more after its JSON object")
	}
	return checkFields(body)
}

// checkFields refuses a null or repeated field, which the decoder would drop.
// A script's unset variable in {"filter": null} must not choose every message.
func checkFields(object []byte) error {
	decoder, seen := json.NewDecoder(bytes.NewReader(object)), map[string]bool{}
	for _, _ = decoder.Token(); decoder.More(); {
		token, _ := decoder.Token()
		name, _ := token.(string)
		var value json.RawMessage
		if err := decoder.Decode(&value); err != nil || string(value) == "null" {
			return invalid("the field %q is null: give it a value or leave it out", name)
		}
		if seen[strings.ToLower(name)] {
			return invalid("the field %q is given twice", name)
		}
		seen[strings.ToLower(name)] = true
	}
	return nil
}

func jsonKind(wanted reflect.Type) string {
	switch wanted.Kind() {
	case reflect.String:
		return "a string"
	case reflect.Bool:
		return "true or false"
	case reflect.Slice:
		return "an array"
	case reflect.Struct:
		return "an object"
	default:
		return "a whole number of " + strconv.Itoa(wanted.Bits()) + " bits"
	}
}

// idText spells an id of the engine, where 0 is none.
func idText(id uint64) string {
	if id == 0 {
		return ""
	}
	return strconv.FormatUint(id, 10)
}

// parseID reads an id that idText has spelt.
func parseID(field, text string) (uint64, error) {
	id, is := positionOf(text)
	if !is {
		return 0, invalid("%s must be an id that the API gave, and is %.50q", field, text)
	}
	return id, nil
}

// timeOf takes epoch milliseconds, where 0 is none. It clamps to what JSON can write.
func timeOf(milliseconds int64) time.Time {
	if milliseconds <= 0 {
		return time.Time{}
	}
	return time.UnixMilli(min(milliseconds, message.MaxTime)).UTC()
}
