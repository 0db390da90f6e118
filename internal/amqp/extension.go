package amqp

// CapabilityAsIs on a source asks Towline never to start the subscription afresh. A receiver with no
// selector then joins it whatever its filter.
const CapabilityAsIs Symbol = "towline:as-is"

// The starts of the duplicate keys that the Go client and the Java library generate, by which the broker
// tells them from an application's.
const (
	GoKeyPrefix   = "towline-go:"
	JavaKeyPrefix = "towline-jms:"
)
