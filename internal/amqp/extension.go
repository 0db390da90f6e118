package amqp

// CapabilityAsIs on a source asks Towline never to start the subscription afresh. A receiver with no
// selector then joins it whatever its filter.
const CapabilityAsIs Symbol = "towline:as-is"
