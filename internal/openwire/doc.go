// Package openwire is the wire format of ActiveMQ's clients, in both directions and without I/O: versions
// 10 to 12, in the loose encoding, with no cache and no stack traces.
//
//	frame  = length of the rest (4) | type (1) | fields
//	object = present (1) | type (1) | fields
//	string = present (1) | length (2) | modified UTF-8
//	bytes  = present (1) | length (4) | the bytes
//	array  = present (1) | count (2) | objects
//
// Numbers are big-endian. Fields have no tags and objects no lengths, so an unknown type spoils the rest of
// its frame, but no other frame.
//
// Each type states its layout once, in a method that a coder runs to read or to write. The zero value of an
// id, a destination or a string is null on the wire. Fields that only networks of brokers use are
// skipped on input, and written as null or false.
package openwire
