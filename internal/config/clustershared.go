package config

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/towline-mq/towline/internal/policy"
)

// Fingerprint is the same for two configurations that would make a cluster's leader behave
// alike, however their files are written. It covers every setting but those that describe
// one member's machine. It depends on passwords, so it must not be shown or stored as it is.
func (c *Config) Fingerprint() []byte {
	sum := sha256.Sum256([]byte(canonical(reflect.ValueOf(c.shared()))))
	return sum[:]
}

// shared blanks what may differ between members, and sorts the lists whose order means nothing.
func (c *Config) shared() Config {
	shared := *c
	shared.Name, shared.Data, shared.TLS, shared.Cluster, shared.Warnings = "", "", TLS{}, Cluster{}, nil
	shared.Listen = Listen{AllowedOrigins: sorted(c.Listen.AllowedOrigins)}
	shared.Limits.Memory, shared.Limits.Disk, shared.Limits.MaxConnections = 0, 0, 0
	shared.Queues, shared.Topics = sorted(c.Queues), sorted(c.Topics)

	shared.Users = slices.Clone(c.Users)
	for at := range shared.Users {
		user := &shared.Users[at]
		user.line, user.Roles = 0, sorted(user.Roles)
	}
	slices.SortFunc(shared.Users, func(a, b User) int { return cmp.Compare(a.Name, b.Name) })

	shared.Routing.Targets = slices.Clone(c.Routing.Targets)
	for at := range shared.Routing.Targets {
		target := &shared.Routing.Targets[at]
		target.Certificate, target.Key = "", ""
	}
	return shared
}

func sorted(names []string) []string { return slices.Sorted(slices.Values(names)) }

// canonical writes out a value without its empty fields, so that a new key which is not set changes nothing.
func canonical(value reflect.Value) string {
	if value.Type() == reflect.TypeFor[policy.Rules]() {
		rules, _ := reflect.TypeAssert[policy.Rules](value)
		return canonicalRules(rules)
	}
	var parts []string
	switch value.Kind() {
	case reflect.Pointer, reflect.Interface:
		if value.IsNil() {
			return ""
		}
		return "&" + canonical(value.Elem())
	case reflect.Struct:
		for field, each := range value.Fields() {
			if text := canonical(each); text != "" {
				parts = append(parts, field.Name+"="+text)
			}
		}
	case reflect.Map:
		for key, each := range value.Seq2() {
			parts = append(parts, canonical(key)+"="+canonical(each))
		}
		slices.Sort(parts)
	case reflect.Slice, reflect.Array:
		for _, each := range value.Seq2() {
			parts = append(parts, canonical(each))
		}
	default:
		if value.IsZero() {
			return ""
		}
		return strconv.Quote(fmt.Sprintf("%#v", value))
	}
	if len(parts) == 0 {
		return ""
	}
	return "{" + strings.Join(parts, ",") + "}"
}

// canonicalRules writes out the keys that each rule sets. A rule is a function, so it is tried on
// two policies that differ in every field: it cannot leave both as they were.
func canonicalRules(rules policy.Rules) string {
	var parts []string
	for _, rule := range rules.Ascending() {
		set := map[string]string{}
		for _, before := range []policy.Policy{{}, filledPolicy()} {
			after := before
			rule.Apply(&after)
			for field, each := range reflect.ValueOf(after).Fields() {
				if text := canonical(each); text != canonical(reflect.ValueOf(before).FieldByIndex(field.Index)) {
					set[field.Name] = text
				}
			}
		}
		parts = append(parts, strconv.Quote(rule.Match))
		for _, name := range slices.Sorted(maps.Keys(set)) {
			parts = append(parts, name+"="+set[name])
		}
	}
	return strings.Join(parts, ",")
}

// filledPolicy has no field at its zero value.
func filledPolicy() (filled policy.Policy) {
	for _, field := range reflect.ValueOf(&filled).Elem().Fields() {
		switch kind := field.Kind(); {
		case kind == reflect.Bool:
			field.SetBool(true)
		case kind == reflect.String:
			field.SetString("filled")
		case kind == reflect.Slice:
			field.Set(reflect.MakeSlice(field.Type(), 1, 1))
		case field.CanInt() || field.CanUint() || field.CanFloat():
			field.Set(reflect.ValueOf(1).Convert(field.Type()))
		}
	}
	return filled
}
