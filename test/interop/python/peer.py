"""Sends and receives with Proton. The suite's exchange_test.go describes the commands and lines."""

import json
import sys
from base64 import b64decode, b64encode
from collections.abc import Callable

from proton import Message, byte, float32, int32, short
from proton.utils import BlockingConnection

TYPES: dict[str, type] = {
    "boolean": bool,
    "byte": byte,
    "short": short,
    "integer": int32,
    "long": int,
    "float": float32,
    "double": float,
    "string": str,
}
READERS: dict[str, Callable[[str], object]] = {
    "boolean": lambda text: text == "true",
    "float": float,
    "double": float,
    "string": str,
}


def parse(line: str) -> Message:
    label, kind, encoded, *fields = line.split("\t")
    properties = {}
    for field in fields:
        name, type_name, text = field.split(":", 2)
        properties[name] = TYPES[type_name](READERS.get(type_name, int)(text))
    body = b64decode(encoded)
    # Inferred puts bytes in a data section.
    return Message(
        subject=label,
        body=body.decode() if kind == "text" else body,
        inferred=kind == "bytes",
        properties=properties,
        durable=True,
    )


def describe(message: Message) -> str:
    match message.body:
        case str(text):
            kind, body = "text", text.encode()
        case bytes() | memoryview() as data:
            kind, body = "bytes", bytes(data)
        case other:
            raise TypeError(f"the body is {other!r}")
    fields = [str(message.subject), kind, b64encode(body).decode()]
    properties: dict[str, object] = message.properties or {}
    type_names = {each: name for name, each in TYPES.items()}
    for name, value in properties.items():
        type_name = type_names[type(value)]
        fields.append(f"{name}:{type_name}:{value if isinstance(value, str) else json.dumps(value)}")
    return "\t".join(fields)


def main(command: str, broker: str, address: str, count: str = "0") -> None:
    connection = BlockingConnection(broker)
    if command == "send":
        sender = connection.create_sender(address)
        for line in sys.stdin:
            sender.send(parse(line.removesuffix("\n")))
    else:
        receiver = connection.create_receiver(address)
        for _ in range(int(count)):
            print(describe(receiver.receive(timeout=None)))
            receiver.accept()
    connection.close()


if __name__ == "__main__":
    main(*sys.argv[1:])
