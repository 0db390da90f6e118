package engine

// abridged shortens a client's text for an error or the log.
func abridged(text string) string {
	if runes := []rune(text); len(runes) > 200 {
		return string(runes[:200]) + "..."
	}
	return text
}
