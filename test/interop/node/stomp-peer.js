// Sends and receives with stomp.js over WebSocket. The suite's stomp_test.go describes the command and lines.

import { EventEmitter, on, once } from "node:events";
import { createInterface } from "node:readline";
import { Client, Versions } from "@stomp/stompjs";
import WebSocket from "ws";

const [broker, source, count] = process.argv.slice(2);
const events = new EventEmitter();
const client = new Client({
  webSocketFactory: () => new WebSocket(`ws://${broker}/stomp`, Versions.default.protocolVersions()),
  reconnectDelay: 0,
  onConnect: () => events.emit("connected"),
  onDisconnect: () => events.emit("disconnected"),
  onUnhandledReceipt: () => events.emit("receipt"),
  onStompError: (frame) => events.emit("error", new Error(frame.headers.message)),
  onWebSocketError: (event) => events.emit("error", event.error),
});

/**
 * Sends the message of a line, and waits for its receipt.
 * @param {string} line
 * @returns {Promise<void>}
 */
async function send(line) {
  const { headers, body, text } = JSON.parse(line);
  const bytes = Buffer.from(body, "base64");
  const content = text ? { body: bytes.toString(), skipContentLengthHeader: true } : { binaryBody: bytes };
  client.publish({ destination: headers.destination, headers: { ...headers, receipt: "sent" }, ...content });
  await once(events, "receipt");
}

client.activate();
await once(events, "connected");
const messages = on(events, "message");
client.subscribe(source, (message) => events.emit("message", message), { ack: "client-individual" });
for await (const line of createInterface({ input: process.stdin })) {
  await send(line);
}
for (let left = Number(count); left > 0; left--) {
  const [message] = (await messages.next()).value;
  console.log(JSON.stringify({ headers: message.headers, body: Buffer.from(message.binaryBody).toString("base64") }));
  message.ack();
}
await Promise.all([once(events, "disconnected"), client.deactivate()]);
