package cli

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/spf13/pflag"

	"github.com/towline-mq/towline/internal/admin/api"
)

// properties collects a repeated --property NAME[:TYPE]=VALUE flag. Its values
// are the JMS property types: string, bool, int8, int16, int32, int64, float32
// and float64.
type properties map[string]any

// addPropertyFlag adds --property and -p, and returns the map that they fill.
func addPropertyFlag(flags *pflag.FlagSet) properties {
	values := properties{}
	flags.VarP(values, "property", "p", "message property; TYPE is "+api.PropertyTypes+" (default string); repeatable")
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
	if kind == "" {
		return fmt.Errorf("no type follows the colon; the types are %s", api.PropertyTypes)
	}
	if name == "" {
		return errors.New("the property has no name")
	}
	if _, repeated := p[name]; repeated {
		return fmt.Errorf("the property %q is given twice", name)
	}
	value, err := api.Property{Type: kind, Value: text}.Parse()
	if err != nil {
		return err
	}
	p[name] = value
	return nil
}
