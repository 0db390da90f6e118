package config

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/towline-mq/towline/internal/policy"
)

// Cluster is the [cluster] table. A single broker has no Members.
type Cluster struct {
	// Members has each member's HOST:PORT, by name.
	Members         map[string]string
	Secret          string
	ElectionTimeout time.Duration
}

func cluster(settings *Cluster) key {
	secret := func(parse parser[string]) parser[string] {
		return func(value any) (string, error) {
			if settings.Secret != "" {
				return "", errors.New("a cluster has secret or secret_file, not both")
			}
			return parse(value)
		}
	}
	schema := table("cluster",
		key{name: "members", read: settings.readMembers},
		setting("secret", &settings.Secret, secret(secretText)),
		setting("secret_file", &settings.Secret, secret(secretFile)),
		setting("election_timeout", &settings.ElectionTimeout, duration(100*time.Millisecond, day)),
	)
	readKeys := schema.read
	schema.read = func(entry *node) error {
		settings.ElectionTimeout = 500 * time.Millisecond
		switch err := readKeys(entry); {
		case err != nil:
			return err
		case len(settings.Members) == 0:
			return errors.New(`it has no members; write members = { a = "10.0.0.1:7672", b = "10.0.0.2:7672", c = "10.0.0.3:7672" }`)
		case settings.Secret == "":
			return errors.New("it needs a secret or a secret_file, the same on every member")
		}
		return nil
	}
	return schema
}

// secretText never quotes the value.
func secretText(value any) (string, error) {
	if secret, _ := value.(string); strings.TrimSpace(secret) != "" {
		return strings.TrimSpace(secret), nil
	}
	return "", errors.New("must be text in quotes, and not empty")
}

func secretFile(value any) (string, error) {
	content, err := fileContent(value)
	return strings.TrimSpace(content), err
}

func (c *Cluster) readMembers(list *node) error {
	if _, isTable := list.value.(map[string]any); !isTable {
		return fmt.Errorf(`must be a table of names and addresses, as in { a = "10.0.0.1:7672" }, not %s`, describe(list.value))
	}
	if len(list.children) > policy.MaxMembers {
		return fmt.Errorf("a cluster has at most %d members", policy.MaxMembers)
	}
	c.Members = map[string]string{}
	for _, entry := range list.children {
		if _, dotted := entry.value.(map[string]any); dotted {
			return errorAt(entry.line, `cluster.members: put a name that has dots in quotes, as in "a.example.com" = "a.example.com:7672"`)
		}
		place, err := CheckMember(entry.key, entry.value)
		if err == nil && slices.Contains(slices.Collect(maps.Values(c.Members)), place) {
			err = fmt.Errorf("two members have the address %s", place)
		}
		if err != nil {
			return errorAt(entry.line, "cluster.members: %v", err)
		}
		c.Members[entry.key] = place
	}
	return nil
}

// CheckMember returns a member's address in its usual form, or says what is wrong with it or with the name.
func CheckMember(name string, place any) (string, error) {
	if trimmed, err := text(1, 255)(name); err != nil {
		return "", fmt.Errorf("a member's name %w", err)
	} else if trimmed != name {
		return "", fmt.Errorf("the name %q starts or ends with a space", name)
	}
	hostPort, err := address(place)
	if err != nil {
		return "", fmt.Errorf(`the address of %q must be HOST:PORT, as in "10.0.0.1:7672", not %s`, name, describe(place))
	}
	if !canBeDialled(hostPort) {
		return "", fmt.Errorf("the address of %q must be one that the others can dial, and %s is not; listen.cluster says where to listen", name, hostPort)
	}
	return strings.ToLower(hostPort), nil
}

// CheckMembership says whether the broker's name, which a flag may give, fits the [cluster] table.
func (c *Config) CheckMembership() error {
	switch members := c.Cluster.Members; {
	case len(members) == 0 && c.Listen.Cluster != "":
		return errors.New("listen.cluster is set, and there is no [cluster] table")
	case len(members) > 0 && members[c.Name] == "":
		return fmt.Errorf("this broker's name %q is not in cluster.members (%s): set name, or --name, to one of them",
			c.Name, strings.Join(slices.Sorted(maps.Keys(members)), ", "))
	}
	return nil
}
