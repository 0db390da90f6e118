"""What Proton does that the other clients do not. Each scene prints what it sees, and proton_test.go judges that.

Usage: scenes.py SCENE HOST:PORT BODY_SIZE
"""

import sys
from dataclasses import dataclass, field

from proton import Delivery, Event, Message, Sender
from proton.handlers import TransactionHandler
from proton.reactor import Container, Copy, DurableSubscription, Selector, Transaction
from proton.utils import BlockingConnection, BlockingReceiver


@dataclass
class Stage:
    broker: str
    body: bytes

    def connect(self, client_id: str | None = None) -> BlockingConnection:
        container = Container()
        container.container_id = client_id or container.container_id
        return BlockingConnection(self.broker, container=container, timeout=30)

    def message(self, label: str, **properties: str) -> Message:
        return Message(subject=label, body=self.body, inferred=True, durable=True, properties=properties)

    def take(self, receiver: BlockingReceiver) -> Delivery:
        """Prints the next message, and leaves it unsettled."""
        message = receiver.receive()
        whole = "" if message.body == self.body else ", changed"
        print(f"got {message.subject} after {message.delivery_count} deliveries{whole}")
        assert receiver.fetcher is not None
        delivery: Delivery = receiver.fetcher.unsettled.popleft()
        return delivery

    def consume(self, receiver: BlockingReceiver) -> None:
        delivery = self.take(receiver)
        delivery.update(Delivery.ACCEPTED)
        delivery.settle()


@dataclass
class Coordinator(TransactionHandler):
    """Waits for each of the answers that Proton reports to a transaction's handler."""

    connection: BlockingConnection
    answers: list[str] = field(default_factory=list)

    def declare(self) -> Transaction:
        assert self.connection.conn is not None
        transaction = self.connection.container.declare_transaction(self.connection.conn, handler=self)
        self.answer()
        return transaction

    def answer(self) -> None:
        self.connection.wait(lambda: bool(self.answers))
        print(self.answers.pop())

    def on_transaction_declared(self, _: Event) -> None:
        self.answers.append("declared")

    def on_transaction_declare_failed(self, _: Event) -> None:
        self.answers.append("declare failed")

    def on_transaction_committed(self, _: Event) -> None:
        self.answers.append("committed")

    def on_transaction_aborted(self, _: Event) -> None:
        self.answers.append("rolled back")

    def on_transaction_commit_failed(self, _: Event) -> None:
        self.answers.append("commit failed")


def open_link(connection: BlockingConnection, address: str) -> Sender:
    link = connection.create_sender(address).link
    assert isinstance(link, Sender)
    return link


def transaction(stage: Stage) -> None:
    """Proton leaves what it accepts in a transaction unsettled, and releases it after a rollback."""
    connection = stage.connect()
    connection.create_sender("work").send(stage.message("order"))
    receiver, results = connection.create_receiver("work"), open_link(connection, "results")
    coordinator = Coordinator(connection)

    def process(label: str) -> tuple[Transaction, Delivery]:
        current = coordinator.declare()
        delivery = stage.take(receiver)
        current.accept(delivery)
        current.send(results, stage.message(label))
        return current, delivery

    current, _ = process("discarded")
    current.abort()
    coordinator.answer()

    current, delivery = process("invoice")
    current.commit()
    coordinator.answer()
    connection.wait(lambda: delivery.settled)
    print("settled by the broker")
    connection.close()


def detached_transaction(stage: Stage) -> None:
    """Proton sends an outcome for a delivery whose link it has detached without closing."""
    connection = stage.connect()
    connection.create_sender("work").send(stage.message("order"))
    receiver, coordinator = connection.create_receiver("work"), Coordinator(connection)
    current = coordinator.declare()
    delivery = stage.take(receiver)
    receiver.link.detach()
    connection.create_sender("round trip")
    current.accept(delivery)
    current.commit()
    coordinator.answer()
    connection.close()


def refused_transaction(stage: Stage) -> None:
    """Proton asks for a commit whatever became of the sends."""
    connection = stage.connect()
    full, coordinator = open_link(connection, "full"), Coordinator(connection)
    current = coordinator.declare()
    current.send(full, stage.message("fits"))
    current.send(full, stage.message("refused"))
    current.commit()
    coordinator.answer()
    connection.close()


def abort(stage: Stage) -> None:
    connection = stage.connect()
    sender = connection.create_sender("work")
    connection.wait(lambda: sender.link.credit > 0)
    delivery = sender.link.delivery("aborted")
    sender.link.stream(stage.message("aborted").encode()[:-1])
    connection.wait(lambda: delivery.pending == 0)
    delivery.abort()
    sender.send(stage.message("whole"))
    stage.consume(connection.create_receiver("work"))
    connection.close()


def subscription(stage: Stage) -> None:
    """Proton names its selector filter by a symbol, under a key of its own."""

    def subscribe(connection: BlockingConnection) -> BlockingReceiver:
        options = [DurableSubscription(), Selector("colour = 'red'")]
        return connection.create_receiver("topic://news", name="digest", options=options)

    away = stage.connect("reader")
    subscribe(away)
    away.close()

    publisher = stage.connect()
    sender = publisher.create_sender("topic://news")
    for label, colour in [("first", "red"), ("second", "blue"), ("third", "red")]:
        sender.send(stage.message(label, colour=colour))

    back = stage.connect("reader")
    receiver = subscribe(back)
    stage.consume(receiver)
    stage.consume(receiver)
    receiver.close()
    back.close()
    sender.send(stage.message("unheard", colour="red"))
    publisher.close()


def bare_subscriptions(stage: Stage) -> None:
    """Artemis's subscribers have durable sources with no prefix and no capability, and the mode copy or none."""
    modes: dict[str, list[Copy]] = {"copying": [Copy()], "plain": []}

    def subscribe(client_id: str) -> tuple[BlockingConnection, BlockingReceiver]:
        connection = stage.connect(client_id)
        options = [DurableSubscription(), *modes[client_id]]
        return connection, connection.create_receiver("news", name="digest", options=options)

    readers = [subscribe(each) for each in modes]
    publisher = stage.connect()
    sender = publisher.create_sender("news")
    sender.send(stage.message("live"))
    for connection, receiver in readers:
        stage.consume(receiver)
        connection.close()

    sender.send(stage.message("missed"))
    for connection, receiver in map(subscribe, modes):
        stage.consume(receiver)
        connection.close()
    publisher.close()


def annotations(stage: Stage) -> None:
    """Sends through the anonymous relay, with Artemis's annotation for a topic and ActiveMQ's for a repeat."""
    connection = stage.connect()
    receiver = connection.create_receiver("topic://ticks")
    # The bare name now means this queue.
    connection.create_receiver("queue://ticks")
    message = stage.message("tick")
    message.address = "ticks"
    message.annotations = {"x-opt-routing-type": 0, "x-opt-delivery-period": 1, "x-opt-delivery-repeat": 1}
    connection.create_sender(None, name="relay").send(message)
    stage.consume(receiver)
    stage.consume(receiver)
    connection.close()


def select(stage: Stage) -> None:
    subjects = [f"{index:036}" for index in range(10_000)]
    connection = stage.connect()
    sender = connection.create_sender("work")
    sender.send(stage.message("unlisted"))
    sender.send(stage.message(subjects[-1]))
    listed = ", ".join(f"'{each}'" for each in subjects)
    stage.consume(connection.create_receiver("work", options=Selector(f"JMSType IN ({listed})")))
    connection.close()


def resend(stage: Stage) -> None:
    """Rejects the message in "work", and sends its dead letter back as it is."""
    connection = stage.connect()
    work, letters = connection.create_receiver("work"), connection.create_receiver("DLQ")
    work.receive()
    work.reject()
    connection.create_sender("work").send(letters.receive())
    letters.accept()
    again = work.receive()
    assert again.properties is not None
    print(f"got {again.subject} again, which was {again.properties['TOWLINE_DEAD_REASON']}")
    connection.close()


def main(scene: str, broker: str, size: str) -> None:
    known = (
        transaction,
        detached_transaction,
        refused_transaction,
        abort,
        subscription,
        bare_subscriptions,
        annotations,
        select,
        resend,
    )
    scenes = {each.__name__: each for each in known}
    scenes[scene](Stage(broker, bytes(index % 251 for index in range(int(size)))))


if __name__ == "__main__":
    main(*sys.argv[1:])
