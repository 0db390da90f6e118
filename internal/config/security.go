package config

import (
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"strings"

	"github.com/towline-mq/towline/internal/auth"
)

// TLS names the PEM files of the amqps and https listeners.
type TLS struct {
	CertFile, KeyFile, ClientCAFile string
}

// User is a [[user]] table.
type User struct {
	Name            string
	Password        *auth.PasswordHash
	SecretKey       string
	CertificateName string
	Roles           []string

	line int
}

// MaxUserNameLength is in bytes.
const MaxUserNameLength = 128

func tlsFiles(files *TLS) key {
	return table("tls",
		setting("cert_file", &files.CertFile, filePath),
		setting("key_file", &files.KeyFile, filePath),
		setting("client_ca_file", &files.ClientCAFile, filePath),
	)
}

func filePath(value any) (string, error) {
	if pasted, _ := value.(string); strings.Contains(pasted, "-----BEGIN") {
		return "", errors.New("must be the path of a file, not its content")
	}
	return text(1, 4096)(value)
}

func users(all *[]User) key {
	var user User
	password := func(parse parser[*auth.PasswordHash]) parser[*auth.PasswordHash] {
		return func(value any) (*auth.PasswordHash, error) {
			if user.Password != nil {
				return nil, errors.New("a user has password_hash or password_hash_file, not both")
			}
			return parse(value)
		}
	}
	secret := func(parse parser[string]) parser[string] {
		return func(value any) (string, error) {
			if user.SecretKey != "" {
				return "", errors.New("a user has secret_key or secret_key_file, not both")
			}
			return parse(value)
		}
	}
	keys := []key{
		setting("name", &user.Name, userName),
		setting("password_hash", &user.Password, password(passwordHash)),
		setting("password_hash_file", &user.Password, password(passwordHashFile)),
		setting("secret_key", &user.SecretKey, secret(secretText)),
		setting("secret_key_file", &user.SecretKey, secret(secretKeyFile)),
		setting("certificate_name", &user.CertificateName, text(1, 1024)),
		setting("roles", &user.Roles, oneOrMore(text(1, 255))),
	}
	return key{name: "user", keys: keys, list: true, read: func(list *node) error {
		names, certificates := map[string]bool{}, map[string]bool{}
		return eachTable(list, func(entry *node) error {
			if plain := entry.byKey["password"]; plain != nil {
				return errorAt(plain.line, "user.password: passwords are stored only as hashes; make a password_hash with 'towline user'")
			}
			user = User{line: entry.line}
			switch err := readTable(entry, "user", keys); {
			case err != nil:
				return err
			case user.Name == "":
				return errorAt(entry.line, "this [[user]] has no name")
			case names[user.Name]:
				return errorAt(entry.line, "there is already a user %q", user.Name)
			case user.Password == nil && user.SecretKey == "" && user.CertificateName == "":
				return errorAt(entry.line, "the user %q cannot log in; give it a password_hash, made by 'towline user', a secret_key or a certificate_name", user.Name)
			case user.CertificateName != "" && certificates[user.CertificateName]:
				return errorAt(entry.line, "another user has the certificate_name %q", user.CertificateName)
			}
			names[user.Name], certificates[user.CertificateName] = true, true
			*all = append(*all, user)
			return nil
		})
	}}
}

// CheckUserName says why a [[user]] could not have this name, if it could not.
func CheckUserName(name string) error {
	_, err := userName(name)
	return err
}

func userName(value any) (string, error) {
	name, err := text(1, MaxUserNameLength)(value)
	switch {
	case name == auth.AnonymousName:
		return "", fmt.Errorf("%q is the name of those who do not log in; a [[role]] of that name says what they may do", name)
	case strings.Contains(name, ":"):
		return "", errors.New("must have no colon, which HTTP takes for the start of the password")
	}
	return name, err
}

func passwordHash(value any) (*auth.PasswordHash, error) {
	hash, _ := value.(string)
	return auth.ParsePasswordHash(strings.TrimSpace(hash))
}

func passwordHashFile(value any) (*auth.PasswordHash, error) {
	if pasted, _ := value.(string); strings.Contains(pasted, "SCRAM-SHA-256$") {
		return nil, errors.New("must be the path of a file; the hash itself is password_hash")
	}
	path, err := filePath(value)
	if err != nil {
		return nil, err
	}
	content, err := ReadSecret(path)
	if err != nil {
		return nil, err
	}
	hash, err := passwordHash(content)
	if err != nil {
		return nil, fmt.Errorf("what %s holds %w", path, err)
	}
	return hash, nil
}

// secretKeyFile never quotes the path, which may be the secret in the wrong place.
func secretKeyFile(value any) (string, error) {
	secret, _ := secretFile(value)
	if secret == "" {
		return "", errors.New("must be the path of a file that can be read, and is not empty; the secret itself is secret_key")
	}
	return secret, nil
}

// ReadSecret returns the text of a file without the final line end. Its error never quotes the text.
func ReadSecret(path string) (string, error) {
	content, err := readFile(path)
	if pathError, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathError.Err
	}
	if err != nil {
		return "", fmt.Errorf("cannot read %s: %w", path, err)
	}
	return DecodeSecret(path, content)
}

// DecodeSecret is ReadSecret for content that has been read from the named source.
func DecodeSecret(source string, content []byte) (string, error) {
	text, err := plainText(content)
	if err != nil {
		return "", fmt.Errorf("%s:%w", source, err)
	}
	return strings.TrimRight(string(text), "\n"), nil
}

func roles(all *map[string]auth.Grants) key {
	var name string
	var grants auth.Grants
	keys := []key{setting("name", &name, text(1, 255))}
	for action := range grants {
		keys = append(keys, setting(auth.Action(action).String(), &grants[action], oneOrMore(pattern)))
	}
	return key{name: "role", keys: keys, list: true, read: func(list *node) error {
		*all = map[string]auth.Grants{}
		return eachTable(list, func(entry *node) error {
			name, grants = "", auth.Grants{}
			if err := readTable(entry, "role", keys); err != nil {
				return err
			}
			if name == "" {
				return errorAt(entry.line, "this [[role]] has no name")
			}
			if _, taken := (*all)[name]; taken {
				return errorAt(entry.line, "there is already a role %q", name)
			}
			(*all)[name] = grants
			return nil
		})
	}}
}

// checkRoles runs once the whole file is read, since a role may follow its users.
func (c *Config) checkRoles() error {
	for _, user := range c.Users {
		for _, role := range user.Roles {
			if _, found := c.Roles[role]; !found {
				return errorAt(user.line, "the user %q has the role %q, and no [[role]] has that name", user.Name, role)
			}
		}
	}
	return nil
}

// oneOrMore reads a list, or a single value as a list of one.
func oneOrMore[T any](parse parser[T]) parser[[]T] {
	return func(value any) (parsed []T, err error) {
		values, isList := value.([]any)
		if !isList {
			values = []any{value}
		}
		parsed = make([]T, len(values))
		for index, each := range values {
			parsed[index], err = parse(each)
			if err != nil {
				return nil, err
			}
		}
		return parsed, nil
	}
}

func origin(value any) (string, error) {
	if normal := auth.NormalOrigin(folded(value)); normal != "" && !strings.Contains(normal, "*") {
		return normal, nil
	}
	return "", fmt.Errorf(`an origin is SCHEME://HOST[:PORT] with no path or wildcard, as in "https://app.example.com", not %s`, describe(value))
}

func hostName(value any) (string, error) {
	if name := strings.TrimSuffix(folded(value), "."); regexp.MustCompile(`^[a-z0-9_.-]+$`).MatchString(name) {
		return name, nil
	}
	return "", fmt.Errorf(`a host is a DNS name with no scheme, port or wildcard, as in "mq.example.com", not %s`, describe(value))
}
