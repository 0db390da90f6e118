// Package amqp is AMQP 1.0 without I/O: the codec, and the state machines of a connection, its sessions
// and its links, for a server and for a client. It knows no queues, and has no goroutines, sockets or clock.
//
// # The codec
//
// Decode and AppendValue convert between wire bytes and Go values. Cursor and the other Append functions
// do the same in place, without allocating.
//
// # Driving a connection
//
// A Conn takes bytes and calls a Handler; the application calls methods of Conn, Session and Link, and
// takes bytes. One mutex guards a Conn and all that belongs to it. A driver has a reader:
//
//	var in transport.ReadBuffer
//	defer in.Free()
//	for {
//		n, err := socket.Read(in.Space())
//		mu.Lock()
//		in.Feed(conn, n) // calls the handler; payloads stay valid until the next Space
//		if err != nil {
//			conn.Abort(err)
//		}
//		mu.Unlock()
//		wakeWriter()
//		if err != nil {
//			return
//		}
//	}
//
// and a writer, which is woken after any call that leaves conn.Pending or conn.Done true:
//
//	var out amqp.Output
//	for {
//		mu.Lock()
//		conn.Output(&out)
//		more, done := conn.Pending(), conn.Done()
//		mu.Unlock()
//		_, err := out.WriteTo(socket) // one writev
//		out.Release()                 // runs the payloads' release hooks, outside the mutex
//		if err != nil || done {
//			break
//		}
//		if !more {
//			waitForWake()
//		}
//	}
//	socket.Close()
//	mu.Lock()
//	conn.Abort(nil) // ends whatever is left
//	conn.Output(&out)
//	mu.Unlock()
//	out.Release()
//
// Something calls Tick every TickInterval, which changes when the peer's open arrives. A peer that does
// not read blocks the writer, so the driver sets a write deadline, at the latest in OnClose.
//
// # Who answers what
//
// The Conn answers protocol headers, SASL, begin and echo itself, and keeps the session windows open.
// The application answers the rest, from the handler or at any later time:
//
//	OnOpen                          Conn.Open, or Conn.Close to refuse
//	OnAttach                        Link.Accept or Link.Refuse
//	OnTransfer                      Link.Settle, and Link.SetCredit to keep messages coming
//	OnFlow                          Link.Send, then Link.Drained if the link is Draining
//	OnDisposition, not settled      Link.Settle
//	OnDetach, OnEnd and OnClose     Link.Detach, Session.End and Conn.Close
//
// A client starts with Conn.Open, Conn.Begin and Session.Attach, and need not wait between them. A call
// on something that has ended does nothing, or returns ErrEnded: a late answer is always safe.
//
// Frames of different links overtake each other. A client therefore waits for the outcomes of a
// transaction's sends before it discharges it. Dispositions go out in the order of the calls, ahead of
// any transfer that is still queued and of any later detach, end or close.
package amqp
