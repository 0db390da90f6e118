package cli

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/spf13/pflag"
)

const propertyTypes = "string, bool, byte, short, int, long, float or double"

// properties collects a repeated --property NAME[:TYPE]=VALUE flag. Its values
// are the JMS property types: string, bool, int8, int16, int32, int64, float32
// and float64.
type properties map[string]any

// addPropertyFlag adds --property and -p, and returns the map that they fill.
func addPropertyFlag(flags *pflag.FlagSet) properties {
	values := properties{}
	flags.VarP(values, "property", "p", "message property; TYPE is "+propertyTypes+" (default string); repeatable")
	return values
}

func (p properties) String() string { return "" }

func (p properties) Type() string { return "NAME[:TYPE]=VALUE" }

func (p properties) Set(argument string) error {
	name, text, found := strings.Cut(argument, "=")
	if !found {
		return errors.New("write NAME=VALUE or NAME:TYPE=VALUE")
	}
	if !utf8.ValidString(argument) {
		return errors.New("a property must be UTF-8 text")
	}
	kind := "string"
	if colon := strings.LastIndexByte(name, ':'); colon >= 0 {
		name, kind = name[:colon], strings.ToLower(strings.TrimSpace(name[colon+1:]))
	}
	name = strings.TrimSpace(name)
	if name == "" {
		return errors.New("the property has no name")
	}
	if _, repeated := p[name]; repeated {
		return fmt.Errorf("the property %q is given twice", name)
	}
	value, err := parseProperty(kind, text)
	if err != nil {
		return err
	}
	p[name] = value
	return nil
}

// parseProperty takes the type from the user and never from the text: a guess
// would turn the postcode 01234 into a number that no selector on it matches.
func parseProperty(kind, text string) (any, error) {
	trimmed := strings.TrimSpace(text)
	switch kind {
	case "string":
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
	return nil, fmt.Errorf("unknown type %q; the types are %s", kind, propertyTypes)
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
