package transport

import "strings"

// SplitAddresses splits a list at its commas, apart from those in a password. An
// address without a scheme takes the scheme and the user of the one before.
func SplitAddresses(list string) (addresses []string) {
	parts := strings.Split(list, ",")
	for len(parts) > 0 {
		length := 1
		for next := 1; next < len(parts) && !strings.Contains(parts[next], "://") && !strings.Contains(parts[next-1], "@"); next++ {
			if strings.Contains(parts[next], "@") {
				length = next + 1
			}
		}
		address := strings.TrimSpace(strings.Join(parts[:length], ","))
		parts = parts[length:]
		if len(addresses) > 0 && address != "" && !strings.Contains(address, "://") {
			address = inherited(addresses[len(addresses)-1], address) + address
		}
		addresses = append(addresses, address)
	}
	return addresses
}

func inherited(before, address string) string {
	if at := strings.LastIndex(before, "@"); at >= 0 && !strings.Contains(address, "@") {
		return before[:at+1]
	}
	if scheme, _, found := strings.Cut(before, "://"); found {
		return scheme + "://"
	}
	return ""
}
