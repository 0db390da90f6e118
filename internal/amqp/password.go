package amqp

import "github.com/xdg-go/stringprep"

// PreparePassword normalises a password with SASLprep (RFC 4013), so that it does not matter how a keyboard
// or an editor composed its characters. A password that SASLprep prohibits or empties, such as one with an
// emoji, is returned as it is, with ok false.
func PreparePassword(password string) (prepared string, ok bool) {
	prepared, err := stringprep.SASLprep.Prepare(password)
	if err != nil || prepared == "" {
		return password, false
	}
	return prepared, true
}

// PasswordForms returns what a stored hash of the password may have been made from: the prepared password,
// and then the password as it was typed, if that differs.
func PasswordForms(password string) []string {
	prepared, _ := PreparePassword(password)
	if prepared == password {
		return []string{password}
	}
	return []string{prepared, password}
}
