package policy

// Limited reports whether the destination has a limit on count or bytes.
func (p *Policy) Limited() bool { return p.MaxMessages > 0 || p.MaxBytes > 0 }

// Exceeded reports whether so many messages, of so many bytes, are over a limit.
func (p *Policy) Exceeded(messages, bytes int64) bool {
	return (p.MaxMessages > 0 && messages > p.MaxMessages) || (p.MaxBytes > 0 && bytes > p.MaxBytes)
}

// MaxMembers bounds a cluster.
const MaxMembers = 9
