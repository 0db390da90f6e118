package transport

import (
	"crypto/tls"
	"crypto/x509"
	"net"
)

// Origin says how a client reached the broker.
type Origin struct {
	// Address is the client's HOST:PORT, and Scheme that of the URL that it dialled.
	Address, Scheme string
	// Reached is the HOST:PORT at which it arrived. For a relayed client that is the member's, as the member advertises it.
	Reached string
	// Certificate is the client's, if it gave one that was verified.
	Certificate *x509.Certificate
	// Via names the member of a cluster that relays the connection, if one does.
	Via string
}

// OriginOf describes a socket or a Stream.
func OriginOf(socket net.Conn) Origin {
	origin := Origin{Address: socket.RemoteAddr().String(), Scheme: "amqp", Reached: socket.LocalAddr().String()}
	if stream, ok := socket.(*Stream); ok {
		origin.Scheme, origin.Certificate, origin.Via = stream.name, stream.certificate, stream.via
	}
	return origin
}

// Advertised has the HOST:PORT that clients dial, by scheme, where that is not the one at which they arrive.
type Advertised map[string]string

// For returns the address at which a client can come again by the same way.
func (a Advertised) For(origin Origin) string {
	if address := a[origin.Scheme]; address != "" && origin.Via == "" {
		return address
	}
	return origin.Reached
}

// Relayed returns a connection from another member as a Stream from the client that it carries.
// Closing the Stream calls closed.
func Relayed(secure *tls.Conn, origin Origin, closed func()) *Stream {
	return &Stream{
		Conn: relayedSocket{secure.NetConn(), relayedAddress(origin.Address), relayedAddress(origin.Reached), closed}, layer: secure,
		name: origin.Scheme, certificate: origin.Certificate, via: origin.Via,
	}
}

type relayedSocket struct {
	net.Conn
	client, member net.Addr
	closed         func()
}

func (s relayedSocket) RemoteAddr() net.Addr { return s.client }
func (s relayedSocket) LocalAddr() net.Addr  { return s.member }
func (s relayedSocket) NetConn() net.Conn    { return s.Conn }

func (s relayedSocket) Close() error {
	defer s.closed()
	return s.Conn.Close()
}

type relayedAddress string

func (relayedAddress) Network() string  { return "tcp" }
func (a relayedAddress) String() string { return string(a) }
