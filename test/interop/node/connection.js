// Promises over rhea's events. A refusal or a lost connection ends the process with an error.

import { once } from "node:events";
import rhea from "rhea";

/**
 * With no username, rhea skips SASL.
 * @param {string} broker HOST:PORT
 * @param {{ username?: string }} credentials
 * @returns {Promise<rhea.Connection>}
 */
export async function connect(broker, credentials) {
  const { hostname, port } = new URL(`amqp://${broker}`);
  const connection = rhea.create_container().connect({ host: hostname, port: Number(port), reconnect: false, ...credentials });
  for (const event of ["disconnected", "rejected", "released"]) {
    connection.on(event, (/** @type {rhea.EventContext} */ context) => {
      throw new Error(`${event}: ${context.error ?? JSON.stringify(context.delivery?.remote_state)}`);
    });
  }
  await once(connection, "connection_open");
  return connection;
}

/**
 * Sends a message, and waits until it is accepted.
 * @param {rhea.Sender} sender
 * @param {rhea.Message} message
 * @returns {Promise<void>}
 */
export async function send(sender, message) {
  sender.send(message);
  await once(sender, "accepted");
}

/**
 * @param {rhea.Connection} connection
 * @returns {Promise<void>}
 */
export async function close(connection) {
  // rhea writes its acknowledgements on the next tick.
  await new Promise(setImmediate);
  connection.close();
  await once(connection, "connection_close");
}
