// Sends and receives with rhea. The suite's exchange_test.go describes the commands and lines.

import { on, once } from "node:events";
import { createInterface } from "node:readline";
import rhea from "rhea";
import { close, connect, send } from "./connection.js";

/** @type {Record<string, (text: string) => unknown>} */
const types = {
  boolean: (text) => text === "true",
  byte: (text) => rhea.types.wrap_byte(Number(text)),
  short: (text) => rhea.types.wrap_short(Number(text)),
  integer: (text) => rhea.types.wrap_int(Number(text)),
  long: (text) => rhea.types.wrap_long(Number(text)),
  float: (text) => rhea.types.wrap_float(Number(text)),
  double: (text) => rhea.types.wrap_double(Number(text)),
  string: (text) => text,
};

/**
 * @param {string} line
 * @returns {rhea.Message}
 */
function parse(line) {
  const [subject, kind, encoded, ...fields] = line.split("\t");
  const body = Buffer.from(encoded, "base64");
  const properties = fields.map((field) => {
    const [name, type, ...text] = field.split(":");
    return [name, types[type](text.join(":"))];
  });
  return {
    subject,
    durable: true,
    application_properties: Object.fromEntries(properties),
    body: kind === "text" ? body.toString() : rhea.message.data_section(body),
  };
}

/**
 * rhea decodes every numeric type to a number.
 * @param {rhea.Message} message
 * @returns {string}
 */
function describe({ subject, body, application_properties: properties }) {
  const isText = typeof body === "string";
  const bytes = Buffer.from(isText ? body : body.content);
  const fields = Object.entries(properties ?? {}).map(([name, value]) => `${name}:${typeof value}:${value}`);
  return [subject, isText ? "text" : "bytes", bytes.toString("base64"), ...fields].join("\t");
}

const [command, broker, address, count] = process.argv.slice(2);
const connection = await connect(broker, { username: "anonymous" });
if (command === "send") {
  const sender = connection.open_sender(address);
  await once(sender, "sendable");
  for await (const line of createInterface({ input: process.stdin })) {
    await send(sender, parse(line));
  }
} else {
  let left = Number(count);
  for await (const [{ message }] of on(connection.open_receiver(address), "message")) {
    console.log(describe(message));
    if (--left === 0) {
      break;
    }
  }
}
await close(connection);
