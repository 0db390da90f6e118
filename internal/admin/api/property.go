package api

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

// PropertyTypes names the types that Parse knows, which are those of JMS.
const PropertyTypes = "string, bool, byte, short, int, long, float or double"

// Property is an application property.
type Property struct {
	Name string `json:"name"`
	// One of string (the default), bool, byte, short, int, long, float and double. A stored message may have any AMQP type.
	Type string `json:"type,omitempty"`
	// The value as text, whatever its type.
	Value string `json:"value"`
}

// Parse returns the value as a string, bool, int8, int16, int32, int64, float32
// or float64.
//
// It takes the type from the user and never from the text: a guess
// would turn the postcode 01234 into a number that no selector on it matches.
func (p Property) Parse() (any, error) {
	kind, text := p.Type, p.Value
	trimmed := strings.TrimSpace(text)
	switch kind {
	case "string", "":
		return text, nil
	case "bool", "boolean":
		if !strings.EqualFold(trimmed, "true") && !strings.EqualFold(trimmed, "false") {
			return nil, fmt.Errorf("%q is not true or false", text)
		}
		return strings.EqualFold(trimmed, "true"), nil
	case "byte":
		return parseInteger[int8](trimmed, math.MaxInt8)
	case "short":
		return parseInteger[int16](trimmed, math.MaxInt16)
	case "int":
		return parseInteger[int32](trimmed, math.MaxInt32)
	case "long":
		return parseInteger[int64](trimmed, math.MaxInt64)
	case "float":
		return parseFraction[float32](trimmed, kind, 32)
	case "double":
		return parseFraction[float64](trimmed, kind, 64)
	}
	return nil, fmt.Errorf("unknown type %q; the types are %s", kind, PropertyTypes)
}

func parseInteger[T int8 | int16 | int32 | int64](text string, most int64) (any, error) {
	value, err := strconv.ParseInt(text, 10, 64)
	if err != nil || value > most || value < -most-1 {
		return nil, fmt.Errorf("%q is not a whole number from %d to %d", text, -most-1, most)
	}
	return T(value), nil
}

func parseFraction[T float32 | float64](text, kind string, bits int) (any, error) {
	value, err := strconv.ParseFloat(text, bits)
	if err != nil {
		return nil, fmt.Errorf("%q is not a number that fits a %s", text, kind)
	}
	return T(value), nil
}
