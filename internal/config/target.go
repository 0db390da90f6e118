package config

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"math"
	"net"
	"net/url"
	"reflect"
	"regexp"
	"strconv"
	"strings"
)

// Target is one broker to forward to. It holds what its files held when they were read.
type Target struct {
	// Name is the same for all spellings of an address, and identifies the
	// target's backlog. Neither it nor URL has a user or a password.
	Name, URL string
	// Spares has the URLs of a cluster's other members, with spaces between.
	Spares         string
	User, Password string
	// Authority, Certificate and Key are PEM, or empty.
	Authority, Certificate, Key string
	// MaxBacklog is 0 unless the target has its own.
	MaxBacklog int64
	// Topics and Queues are the patterns of what is forwarded to it, and nil unless it has its own.
	Topics, Queues []string
}

// SameConnection reports whether a connection to one target serves for the other.
func (t Target) SameConnection(other Target) bool {
	t.MaxBacklog, t.Topics, t.Queues = other.MaxBacklog, other.Topics, other.Queues
	return reflect.DeepEqual(t, other)
}

// String keeps the secrets out of whatever prints a Target.
func (t Target) String() string { return t.Name }

// TLS returns the settings with which to dial.
func (t Target) TLS() (*tls.Config, error) {
	settings := &tls.Config{MinVersion: tls.VersionTLS12}
	if t.Authority != "" {
		settings.RootCAs = x509.NewCertPool()
		if !settings.RootCAs.AppendCertsFromPEM([]byte(t.Authority)) {
			return nil, errors.New("its ca_file holds no PEM certificate")
		}
	}
	if t.Certificate != "" {
		pair, err := tls.X509KeyPair([]byte(t.Certificate), []byte(t.Key))
		if err != nil {
			return nil, fmt.Errorf("its cert_file and key_file are not a certificate and its key: %w", err)
		}
		settings.Certificates = []tls.Certificate{pair}
	}
	return settings, nil
}

func readTarget(entry *node) (Target, error) {
	if _, isTable := entry.value.(map[string]any); !isTable {
		return targetAt(entry.value)
	}
	if plain := entry.byKey["password"]; plain != nil {
		return Target{}, errorAt(plain.line, "routing.targets.password: put the password in a file, and name that as password_file")
	}
	var target, extra Target
	err := readTable(entry, "routing.targets", []key{
		setting("url", &target, targetAt),
		setting("user", &extra.User, text(1, 255)),
		setting("password_file", &extra.Password, fileContent),
		setting("ca_file", &extra.Authority, fileContent),
		setting("cert_file", &extra.Certificate, fileContent),
		setting("key_file", &extra.Key, fileContent),
		setting("max_backlog", &extra.MaxBacklog, size(1, math.MaxInt64)),
		setting("topics", &extra.Topics, ownPatterns),
		setting("queues", &extra.Queues, ownPatterns),
	})
	if err != nil {
		return Target{}, err
	}
	if target.Name == "" {
		return Target{}, errors.New("this target has no url")
	}
	extra.Name, extra.URL, extra.Spares = target.Name, target.URL, target.Spares
	extra.User, extra.Password = cmp.Or(extra.User, target.User), cmp.Or(extra.Password, target.Password)
	if err := extra.check(); err != nil {
		return Target{}, fmt.Errorf("the target %s: %w", extra.Name, err)
	}
	return extra, nil
}

// ownPatterns never gives nil, since an empty list forwards nothing and an absent one the default.
func ownPatterns(value any) ([]string, error) {
	patterns, err := oneOrMore(pattern)(value)
	return append([]string{}, patterns...), err
}

func (t Target) check() error {
	switch {
	case t.Password != "" && t.User == "":
		return errors.New("it has a password and no user")
	case strings.ContainsAny(t.User+t.Password, "\x00\n"):
		return errors.New("its user and its password must each be one line")
	case (t.Certificate == "") != (t.Key == ""):
		return errors.New("it needs both cert_file and key_file, or neither")
	case !isSecure(t.URL) && t.Authority+t.Certificate != "":
		return errors.New("it has certificates, which only an amqps:// or wss:// URL uses")
	}
	_, err := t.TLS()
	return err
}

func fileContent(value any) (string, error) {
	path, err := filePath(value)
	if err != nil {
		return "", err
	}
	content, err := ReadSecret(path)
	if err == nil && content == "" {
		return "", fmt.Errorf("%s is empty", path)
	}
	return content, err
}

// targetAt reads one address, or those of a cluster's members, of which the first names the target.
func targetAt(value any) (target Target, err error) {
	members, isList := value.([]any)
	if !isList || len(members) == 0 {
		members = []any{value}
	}
	target, err = memberAt(members[0])
	if err != nil {
		return Target{}, err
	}
	for _, each := range members[1:] {
		other, err := memberAt(each)
		switch {
		case err != nil:
			return Target{}, err
		case isSecure(other.URL) != isSecure(target.URL):
			return Target{}, fmt.Errorf("the members of the target %s must all use TLS, or none", target.Name)
		case other.User != "" && (other.User != target.User || other.Password != target.Password):
			return Target{}, fmt.Errorf("the members of the target %s share the user and the password of the first", target.Name)
		}
		target.Spares = strings.TrimSpace(target.Spares + " " + other.URL)
	}
	return target, nil
}

func isSecure(address string) bool {
	return strings.HasPrefix(address, "amqps:") || strings.HasPrefix(address, "wss:")
}

// memberAt reads HOST:PORT or a URL.
func memberAt(value any) (Target, error) {
	const form = "a target is HOST:PORT, or an amqp://, amqps://, ws:// or wss:// URL"
	written, isText := value.(string)
	if !isText {
		return Target{}, fmt.Errorf("%s, in quotes", form)
	}
	target, fault := parseTarget(strings.TrimSpace(written))
	switch {
	case fault == "":
		return target, nil
	case regexp.MustCompile(`[@?]|:[0-9]*[^0-9/]`).MatchString(written):
		// Any part of it may be a password that was not percent-encoded.
		return Target{}, fmt.Errorf("a target, not shown since it may hold a password, %s; %s", fault, form)
	default:
		return Target{}, fmt.Errorf("%s %s; %s", describe(written), fault, form)
	}
}

func parseTarget(written string) (target Target, fault string) {
	if !strings.Contains(written, "://") {
		written = "amqp://" + written
	}
	address, err := url.Parse(written)
	if err != nil {
		return target, "is malformed"
	}
	usualPort := map[string]string{"amqp": "5672", "amqps": "5671", "ws": "80", "wss": "443"}[address.Scheme]
	host, webSocket := strings.ToLower(address.Hostname()), strings.HasPrefix(address.Scheme, "ws")
	port, err := strconv.ParseUint(cmp.Or(address.Port(), usualPort), 10, 16)
	switch {
	case usualPort == "":
		return target, "has an unknown scheme"
	case !regexp.MustCompile(`^[\pL\pN_.-]{1,255}$`).MatchString(host) && !strings.HasPrefix(address.Host, "["):
		return target, "has no valid host"
	case err != nil || port == 0 || strings.HasSuffix(address.Host, ":"):
		return target, "has no port from 1 to 65535"
	case address.RawQuery != "" || address.Fragment != "" || strings.Contains(address.Path, "@"):
		return target, "has a ?, a # or a misplaced @"
	case !webSocket && strings.Trim(address.Path, "/") != "":
		return target, "has a path, which only a WebSocket takes"
	case len(address.EscapedPath()) > 512:
		return target, "has a path of more than 512 bytes"
	}
	place := net.JoinHostPort(host, strconv.FormatUint(port, 10))
	if webSocket {
		place = strings.TrimSuffix(place, ":"+usualPort) + cmp.Or(address.EscapedPath(), "/")
	}
	target.URL = address.Scheme + "://" + place
	target.Name, target.User = strings.TrimPrefix(target.URL, "amqp://"), address.User.Username()
	target.Password, _ = address.User.Password()
	if target.check() != nil {
		return Target{}, "has a password without a user, or a line break in either"
	}
	return target, ""
}
