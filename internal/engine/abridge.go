package engine

// abridged shortens a client's text for an error or the log.
func abridged(text string) string {
	if letters := []rune(text); len(letters) > 200 {
		return string(letters[:200]) + "..."
	}
	return text
}
