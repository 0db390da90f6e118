"""Sends and receives with stomp.py. The suite's stomp_test.go describes the command and lines."""

import json
import sys
from base64 import b64decode, b64encode
from queue import SimpleQueue

import stomp
from stomp.utils import Frame


class Inbox(stomp.ConnectionListener):
    """Hands frames from stomp.py's thread to the main one."""

    def __init__(self) -> None:
        self.messages: SimpleQueue[Frame] = SimpleQueue()
        self.receipts: SimpleQueue[Frame] = SimpleQueue()

    def on_message(self, frame: Frame) -> None:
        self.messages.put(frame)

    def on_receipt(self, frame: Frame) -> None:
        self.receipts.put(frame)

    def on_error(self, frame: Frame) -> None:
        self.messages.put(frame)
        self.receipts.put(frame)


def take(frames: SimpleQueue[Frame]) -> Frame:
    frame = frames.get()
    if frame.cmd == "ERROR":
        raise RuntimeError(frame.headers["message"])
    return frame


def main(broker: str, source: str, count: str) -> None:
    host, port = broker.split(":")
    connection = stomp.Connection([(host, int(port))], try_loopback_connect=False, auto_decode=False)
    inbox = Inbox()
    connection.set_listener("inbox", inbox)
    connection.connect(wait=True)
    connection.subscribe(source, id="s", ack="client-individual")
    for line in sys.stdin:
        message = json.loads(line)
        headers = message["headers"]
        body = b64decode(message["body"])
        # stomp.py gives a content-length to exactly the bodies that are not empty, whether they are text or bytes.
        if message["text"]:
            headers["amq-msg-type"] = "text"
        elif not body:
            headers["amq-msg-type"] = "bytes"
        connection.send(headers.pop("destination"), body, headers=headers, receipt="sent")
        take(inbox.receipts)
    for _ in range(int(count)):
        frame = take(inbox.messages)
        print(json.dumps({"headers": frame.headers, "body": b64encode(frame.body).decode()}), flush=True)
        connection.ack(frame.headers["message-id"], "s")
    connection.disconnect(receipt="bye")
    take(inbox.receipts)


if __name__ == "__main__":
    main(*sys.argv[1:])
