// Package client is a small AMQP 1.0 client for Towline. It streams bodies of
// any size, runs local transactions and stamps ordering groups.
//
//	connection, err := client.Dial(ctx, "127.0.0.1:5672", nil)
//	...
//	defer connection.Close(ctx)
//	sender, err := connection.NewSender(ctx, "orders")
//	...
//	err = sender.Send(ctx, &client.Message{Body: "hello"})
//
// A Connection, Sender or Receiver is safe for concurrent use. Every call that
// waits takes a context, and returns its cause when it ends. A connection to a
// cluster fails over to another member; see [ErrFailedOver]. A lost connection to
// a single broker fails every call on it.
package client
