package towline_test

import (
	"context"
	"fmt"
	"log/slog"
	"os"

	"github.com/towline-mq/towline"
	"github.com/towline-mq/towline/client"
)

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func ExampleStart() {
	data, err := os.MkdirTemp("", "towline")
	check(err)
	defer func() { check(os.RemoveAll(data)) }()

	broker, err := towline.Start(towline.Options{Data: data, AMQP: "127.0.0.1:0", HTTP: "127.0.0.1:0", Logger: slog.New(slog.DiscardHandler)})
	check(err)
	defer func() { check(broker.Close()) }()

	ctx := context.Background()
	connection, err := client.Dial(ctx, broker.AMQPAddress(), nil)
	check(err)
	defer func() { check(connection.Close(ctx)) }()

	sender, err := connection.NewSender(ctx, "orders")
	check(err)
	check(sender.Send(ctx, &client.Message{Body: "hello"}))

	receiver, err := connection.NewReceiver(ctx, "orders", nil)
	check(err)
	delivery, err := receiver.Receive(ctx)
	check(err)
	check(delivery.Accept())
	fmt.Println(delivery.Body)
	// Output: hello
}
