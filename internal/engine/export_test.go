package engine

// LastRecordKind is what the stored fixtures must reach.
const LastRecordKind = byte(recordSeen)
