package config

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"net"
	"strconv"
	"strings"
	"time"
	"unicode"
)

const day = 24 * time.Hour

// parser turns a decoded TOML value into a setting.
type parser[T any] func(value any) (T, error)

// describe shows a value in an error, on one line.
func describe(value any) string {
	switch value := value.(type) {
	case string:
		return fmt.Sprintf("%.80q", value)
	case map[string]any:
		return "a table"
	case []any:
		return "a list"
	}
	return fmt.Sprint(value)
}

// folded returns a scalar as lower-case text without surrounding spaces, so that
// 10 and "10" read alike.
func folded(value any) string {
	if fraction, ok := value.(float64); ok {
		return strconv.FormatFloat(fraction, 'f', -1, 64)
	}
	return strings.ToLower(strings.TrimSpace(fmt.Sprint(value)))
}

func text(shortest, longest int) parser[string] {
	return func(value any) (string, error) {
		raw, ok := value.(string)
		if !ok {
			return "", fmt.Errorf("must be text in quotes, not %s", describe(value))
		}
		trimmed := strings.TrimSpace(raw)
		switch {
		case strings.ContainsFunc(raw, unicode.IsControl):
			return "", fmt.Errorf("%s holds a control character; to keep backslashes as they are, use single quotes", describe(value))
		case len(trimmed) < shortest:
			return "", errors.New("must not be empty")
		case len(trimmed) > longest:
			return "", fmt.Errorf("is %d bytes long, and the limit is %d", len(trimmed), longest)
		}
		return trimmed, nil
	}
}

func boolean(value any) (bool, error) {
	word := folded(value)
	if word != "true" && word != "false" {
		return false, fmt.Errorf("must be true or false, not %s", describe(value))
	}
	return word == "true", nil
}

func integer[T int | int64](least, most T) parser[T] {
	return func(value any) (T, error) {
		parsed, err := strconv.ParseInt(folded(value), 10, 64)
		if err != nil || parsed < int64(least) || parsed > int64(most) {
			return 0, fmt.Errorf("must be a whole number from %d to %d, not %s", least, most, describe(value))
		}
		return T(parsed), nil
	}
}

func number(least, most float64) parser[float64] {
	return func(value any) (float64, error) {
		parsed, err := strconv.ParseFloat(folded(value), 64)
		if err != nil || math.IsNaN(parsed) || parsed < least || parsed > most {
			return 0, fmt.Errorf("must be a number from %g to %g, not %s", least, most, describe(value))
		}
		return parsed, nil
	}
}

// oneOf returns the choice that value spells, whatever its case and separators.
func oneOf(value any, choices ...string) (string, error) {
	separators := strings.NewReplacer("-", "", "_", "", " ", "")
	quoted := make([]string, len(choices))
	for index, choice := range choices {
		if separators.Replace(choice) == separators.Replace(folded(value)) {
			return choice, nil
		}
		quoted[index] = strconv.Quote(choice)
	}
	last := len(quoted) - 1
	return "", fmt.Errorf("must be %s or %s, not %s", strings.Join(quoted[:last], ", "), quoted[last], describe(value))
}

func address(value any) (string, error) {
	hostPort, _ := value.(string)
	hostPort = strings.TrimSpace(hostPort)
	host, port, err := net.SplitHostPort(hostPort)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	if err != nil || strings.ContainsAny(host, "/ \t\n") {
		return "", fmt.Errorf(`must be HOST:PORT, as in "127.0.0.1:5672", not %s`, describe(value))
	}
	return hostPort, nil
}

func canBeDialled(hostPort string) bool {
	host, port, _ := net.SplitHostPort(hostPort)
	return host != "" && !net.ParseIP(host).IsUnspecified() && strings.Trim(port, "0") != ""
}

// CheckAdvertised returns an address that clients are to be given, or says what is wrong with it.
func CheckAdvertised(value any) (string, error) {
	hostPort, err := address(value)
	if err == nil && (!canBeDialled(hostPort) || strings.ContainsAny(hostPort, `,;"\`)) {
		return "", fmt.Errorf(`must be one address that clients can dial, as in "mq.example.com:5672", not %s`, describe(value))
	}
	return hostPort, err
}

// splitUnit cuts text after its leading digits and points.
func splitUnit(text string) (amount, unit string) {
	unit = strings.TrimLeft(text, "0123456789.")
	return text[:len(text)-len(unit)], strings.TrimSpace(unit)
}

func size(least, most int64) parser[int64] {
	return func(value any) (int64, error) {
		units := map[string]int64{
			"": 1, "b": 1,
			"kib": 1 << 10, "mib": 1 << 20, "gib": 1 << 30, "tib": 1 << 40,
			"kb": 1e3, "mb": 1e6, "gb": 1e9, "tb": 1e12,
		}
		digits, unit := splitUnit(folded(value))
		if units[unit+"ib"] != 0 {
			return 0, fmt.Errorf("the unit of %s is ambiguous; write %[2]siB for powers of 1024 or %[2]sB for powers of 1000", describe(value), strings.ToUpper(unit))
		}
		amount, ok := new(big.Rat).SetString(digits)
		if !ok || units[unit] == 0 || units[unit] == 1 && strings.Contains(digits, ".") {
			return 0, fmt.Errorf(`must be a size such as "512KiB" or "1.5GiB" (B, KiB, MiB, GiB, TiB, KB, MB, GB or TB), not %s`, describe(value))
		}
		amount.Mul(amount, big.NewRat(units[unit], 1))
		bytes := new(big.Int).Quo(amount.Num(), amount.Denom())
		switch {
		case !bytes.IsInt64() || bytes.Int64() > most:
			return 0, fmt.Errorf("must be at most %s, not %s", formatSize(most), describe(value))
		case bytes.Int64() < least:
			return 0, fmt.Errorf("must be at least %s, not %s", formatSize(least), describe(value))
		}
		return bytes.Int64(), nil
	}
}

func formatSize(bytes int64) string {
	if bytes >= 1<<20 && bytes%(1<<20) == 0 {
		return fmt.Sprintf("%dMiB", bytes>>20)
	}
	return fmt.Sprintf("%dB", bytes)
}

func duration(least, most time.Duration) parser[time.Duration] {
	return func(value any) (time.Duration, error) {
		parsed, err := parseDuration(folded(value))
		switch {
		case err != nil:
			return 0, fmt.Errorf(`must be a duration with a unit, such as "500ms" or "1m30s" (ms, s, m, h or d), not %s`, describe(value))
		case parsed < least:
			return 0, fmt.Errorf("must be at least %s, not %s", least, describe(value))
		case parsed > most:
			return 0, fmt.Errorf("must be at most %dd, not %s", most/day, describe(value))
		}
		return parsed, nil
	}
}

// parseDuration reads Go's durations, and also a number of days and spaces around units.
func parseDuration(text string) (time.Duration, error) {
	joined := ""
	for word := range strings.FieldsSeq(text) {
		if joined != "" && !unicode.IsLetter(rune(joined[len(joined)-1])) && !unicode.IsLetter(rune(word[0])) {
			return 0, errors.New("a space inside a number")
		}
		joined += word
	}
	if days, unit := splitUnit(joined); unit == "d" {
		hours, err := time.ParseDuration(days + "h")
		return min(hours, math.MaxInt64/24) * 24, err
	}
	return time.ParseDuration(joined)
}
