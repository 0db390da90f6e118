package config

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/policy"
)

// maxBuffered bounds the two sizes up to which the broker holds a message in memory.
const maxBuffered = 4 << 20

// rootKeys is the whole file's schema, bound to config.
func rootKeys(config *Config) []key {
	limits := &config.Limits
	return []key{
		setting("name", &config.Name, text(1, 255)),
		setting("data", &config.Data, text(1, 4096)),
		setting("allow_anonymous", &config.AllowAnonymous, boolean),
		table("listen",
			setting("amqp", &config.Listen.AMQP, address),
			setting("http", &config.Listen.HTTP, address),
			setting("amqps", &config.Listen.AMQPS, address),
			setting("https", &config.Listen.HTTPS, address),
			setting("cluster", &config.Listen.Cluster, address),
			setting("advertised_amqp", &config.Listen.AdvertisedAMQP, CheckAdvertised),
			setting("advertised_amqps", &config.Listen.AdvertisedAMQPS, CheckAdvertised),
			setting("allowed_hosts", &config.Listen.AllowedHosts, oneOrMore(hostName)),
			setting("allowed_origins", &config.Listen.AllowedOrigins, oneOrMore(origin)),
		),
		tlsFiles(&config.TLS),
		table("limits",
			setting("memory", &limits.Memory, size(1, math.MaxInt64)),
			setting("disk", &limits.Disk, size(0, math.MaxInt64)),
			setting("max_message_size", &limits.MaxMessageSize, size(1, math.MaxInt64)),
			setting("large_message_size", &limits.LargeMessageSize, size(1, maxBuffered)),
			setting("max_header_size", &limits.MaxHeaderSize, size(1, maxBuffered)),
			setting("max_transaction_messages", &limits.MaxTransactionMessages, integer(1, math.MaxInt32)),
			setting("max_connections", &limits.MaxConnections, integer(1, math.MaxInt32)),
			setting("max_sessions", &limits.MaxSessions, integer(1, math.MaxUint16)),
			setting("max_links", &limits.MaxLinks, integer(1, math.MaxInt32)),
			setting("max_destinations", &limits.MaxDestinations, integer(1, math.MaxInt32)),
			setting("idle_timeout", &limits.IdleTimeout, duration(time.Millisecond, day)),
			setting("upload_timeout", &limits.UploadTimeout, duration(time.Millisecond, day)),
		),
		destinations("queue", &config.Queues),
		destinations("topic", &config.Topics),
		policies(&config.Policies),
		routing(&config.Routing),
		cluster(&config.Cluster),
		users(&config.Users),
		roles(&config.Roles),
	}
}

func destinations(kind string, names *[]string) key {
	var name string
	read := destinationName
	if kind == "queue" {
		read = queueName
	}
	keys := []key{setting("name", &name, read)}
	return key{name: kind, keys: keys, list: true, read: func(list *node) error {
		seen := map[string]bool{}
		return eachTable(list, func(entry *node) error {
			name = ""
			if err := readTable(entry, kind, keys); err != nil {
				return err
			}
			if name == "" {
				return errorAt(entry.line, "this [[%s]] has no name", kind)
			}
			if !seen[name] {
				seen[name] = true
				*names = append(*names, name)
			}
			return nil
		})
	}}
}

func policies(target *policy.Rules) key {
	return key{name: "policy", keys: new(ruleDraft).keys(), list: true, read: func(list *node) error {
		var rules []policy.Rule
		err := eachTable(list, func(entry *node) error {
			draft := new(ruleDraft)
			if err := readTable(entry, "policy", draft.keys()); err != nil {
				return err
			}
			if draft.match == "" {
				return errorAt(entry.line, `this [[policy]] has no match; match = "#" chooses every destination`)
			}
			rules = append(rules, policy.Rule{Match: draft.match, Apply: draft.apply})
			return nil
		})
		*target = policy.NewRules(rules...)
		return err
	}}
}

// ruleDraft collects one [[policy]] table: only the keys that it names.
type ruleDraft struct {
	match   string
	changes []func(*policy.Policy)
}

func (d *ruleDraft) apply(settings *policy.Policy) {
	for _, change := range d.changes {
		change(settings)
	}
}

func (d *ruleDraft) keys() []key {
	type settings = policy.Policy
	count, positive := integer(0, math.MaxInt32), integer(1, math.MaxInt32)
	delay := duration(0, 365*day)
	return []key{
		setting("match", &d.match, pattern),
		change(d, "auto_create", boolean, func(s *settings) *bool { s.AutoCreateIsSet = true; return &s.AutoCreate }),
		change(d, "default_kind", defaultsToTopic, func(s *settings) *bool { return &s.TopicByDefault }),
		change(d, "max_deliveries", count, func(s *settings) *int { return &s.MaxDeliveries }),
		change(d, "max_releases", count, func(s *settings) *int { return &s.MaxReleases }),
		change(d, "retry_delay", delay, func(s *settings) *time.Duration { return &s.RetryDelay }),
		change(d, "retry_multiplier", number(1, 1000), func(s *settings) *float64 { return &s.RetryMultiplier }),
		change(d, "max_retry_delay", delay, func(s *settings) *time.Duration { return &s.MaxRetryDelay }),
		change(d, "dead_letter_queue", optionalName, func(s *settings) *string { return &s.DeadLetterQueue }),
		change(d, "expiry_queue", optionalName, func(s *settings) *string { return &s.ExpiryQueue }),
		change(d, "hold_limit", delay, func(s *settings) *time.Duration { return &s.HoldLimit }),
		change(d, "duplicate_window", count, func(s *settings) *int { return &s.DuplicateWindow }),
		change(d, "max_messages", integer[int64](0, math.MaxInt64), func(s *settings) *int64 { return &s.MaxMessages }),
		change(d, "max_bytes", size(0, math.MaxInt64), func(s *settings) *int64 { return &s.MaxBytes }),
		change(d, "on_full", overflow, func(s *settings) *policy.Overflow { return &s.OnFull }),
		change(d, "retain", duration(0, 3650*day), func(s *settings) *time.Duration { s.RetainIsSet = true; return &s.Retain }),
		change(d, "retain_messages", integer[int64](0, math.MaxInt64), func(s *settings) *int64 { return &s.RetainMessages }),
		change(d, "retain_bytes", size(0, math.MaxInt64), func(s *settings) *int64 { return &s.RetainBytes }),
		change(d, "partitions", integer(1, policy.MaxPartitions), func(s *settings) *int { return &s.Partitions }),
		change(d, "last_value_key", text(0, policy.MaxNameLength), func(s *settings) *string { return &s.LastValueKey }),
		change(d, "filter_dialect", dialect, func(s *settings) *string { return &s.FilterDialect }),
		change(d, "on_filter_change", replacesFilter, func(s *settings) *bool { return &s.ReplaceFilter }),
		change(d, "group_buckets", integer(1, 1<<20), func(s *settings) *int { return &s.GroupBuckets }),
		change(d, "max_exact_groups", count, func(s *settings) *int { return &s.MaxExactGroups }),
		change(d, "group_rebalance", boolean, func(s *settings) *bool { return &s.GroupRebalance }),
		change(d, "exclusive", boolean, func(s *settings) *bool { return &s.Exclusive }),
		change(d, "ordering_group", text(0, policy.MaxGroupLength), func(s *settings) *string { return &s.OrderingGroup }),
		change(d, "ordering_window", positive, func(s *settings) *int { return &s.OrderingWindow }),
		change(d, "on_poison", holdsPoison, func(s *settings) *bool { return &s.HoldPoison }),
	}
}

// change is a policy key: its value is set on every destination that the rule chooses.
func change[T any](draft *ruleDraft, name string, parse parser[T], field func(*policy.Policy) *T) key {
	return key{name: name, read: func(entry *node) error {
		value, err := parse(entry.value)
		draft.changes = append(draft.changes, func(settings *policy.Policy) { *field(settings) = value })
		return err
	}}
}

func overflow(value any) (policy.Overflow, error) {
	word, err := oneOf(value, "block", "reject", "drop-oldest")
	return map[string]policy.Overflow{"block": policy.Block, "reject": policy.Reject, "drop-oldest": policy.DropOldest}[word], err
}

func dialect(value any) (string, error) {
	return oneOf(value, "jms", "sql92", "tag", "convert_string_expressions")
}

func defaultsToTopic(value any) (bool, error) {
	word, err := oneOf(value, "queue", "topic")
	return word == "topic", err
}

func replacesFilter(value any) (bool, error) {
	word, err := oneOf(value, "refuse", "replace")
	return word == "replace", err
}

func holdsPoison(value any) (bool, error) {
	word, err := oneOf(value, "dead-letter", "hold")
	return word == "hold", err
}

// bareName reads a name or a pattern, which unlike an address has no prefix or subscription.
func bareName(value any) (string, error) {
	name, err := text(1, policy.MaxNameLength)(value)
	if err != nil {
		return "", err
	}
	for _, prefix := range []string{"queue://", "topic://", "/queue/", "/queues/", "/topic/"} {
		if strings.HasPrefix(name, prefix) {
			return "", fmt.Errorf("write %q without the prefix %s", name, prefix)
		}
	}
	if strings.Contains(name, "::") {
		return "", fmt.Errorf("%q names a subscription; write the name of a queue or a topic", name)
	}
	return name, nil
}

func destinationName(value any) (string, error) {
	name, err := bareName(value)
	if err == nil && policy.IsPattern(name) {
		return "", fmt.Errorf("%q holds a wildcard; write the name of one destination", name)
	}
	if strings.HasPrefix(name, "$temp.") || strings.HasPrefix(name, "$route") {
		return "", fmt.Errorf(`%q is reserved: names that start with "$temp." or "$route" are the broker's own`, name)
	}
	return name, err
}

// queueName also reads the name of a virtual topic's queue, which may have wildcards.
func queueName(value any) (string, error) {
	if name, err := bareName(value); err == nil && broker.VirtualTopicOf(name) != "" {
		return name, nil
	}
	return destinationName(value)
}

func optionalName(value any) (string, error) {
	if name, err := text(0, policy.MaxNameLength)(value); name == "" {
		return "", err
	}
	return destinationName(value)
}

// pattern refuses a wildcard that would be taken as plain text, since such a
// policy would silently match nothing.
func pattern(value any) (string, error) {
	match, err := bareName(value)
	if err != nil {
		return "", err
	}
	words := strings.Split(match, ".")
	if slices.Contains(words[:len(words)-1], ">") {
		return "", errors.New("> may only be the last word of a pattern")
	}
	for _, word := range words {
		if len(word) > 1 && strings.ContainsAny(word, "*#>") {
			return "", fmt.Errorf(`a wildcard must be a whole word between dots, as in "orders.*", and %q is not`, word)
		}
	}
	return match, nil
}
