// What rhea does that the other clients do not. Each scene prints what it sees, and rhea_test.go judges that.
// None of them uses SASL.
//
// Usage: scenes.js SCENE HOST:PORT BODY_SIZE [HTTP_HOST:PORT]

import { once } from "node:events";
import rhea from "rhea";
import { close, connect, send } from "./connection.js";

const [scene, broker, size] = process.argv.slice(2);
const body = Buffer.alloc(Number(size), "0123456789a");

/**
 * @param {string} subject
 * @returns {rhea.Message}
 */
function labelled(subject) {
  return { subject, durable: true, body: rhea.message.data_section(body) };
}

/** @param {rhea.EventContext} context */
function report({ message }) {
  console.log(`got ${message?.subject}${body.equals(message?.body.content) ? "" : ", changed"}`);
}

/**
 * @param {rhea.Connection} connection
 * @param {rhea.SenderOptions | string} target
 * @returns {Promise<rhea.Sender>}
 */
async function openSender(connection, target) {
  const sender = connection.open_sender(target);
  await once(sender, "sendable");
  return sender;
}

/** @type {Record<string, (connection: rhea.Connection) => Promise<void>>} */
const scenes = {
  // rhea asks for credit and a drain in one flow, and leaves drain set in its later flows.
  async drain(connection) {
    const sender = await openSender(connection, "work");
    const receiver = connection.open_receiver({ source: "work", credit_window: 0 });
    receiver.on("message", report);
    await once(receiver, "receiver_open");
    for (const labels of [["first", "second"], [], ["third"]]) {
      for (const label of labels) {
        await send(sender, labelled(label));
      }
      receiver.add_credit(10);
      receiver.drain_credit();
      await once(receiver, "receiver_drained");
      console.log(`drained, ${receiver.has_credit() ? "with" : "without"} credit`);
    }
  },

  // A session ends with a message that it has not settled.
  async abandon(connection) {
    await send(await openSender(connection, "work"), labelled("order"));
    const modified = 0x27;
    const failed = rhea.types.wrap_described([true], modified);
    for (let round = 0; round < 3; round++) {
      const session = connection.create_session();
      session.begin();
      const receiver = session.open_receiver({ source: { address: "work", default_outcome: failed }, autoaccept: false });
      const [{ message }] = await once(receiver, "message");
      console.log(`got ${message.subject} after ${message.delivery_count ?? 0} deliveries`);
      session.close();
      await once(session, "session_close");
    }
  },

  // rhea closes its session's window once it has as many unsettled deliveries as its buffer holds.
  async stall(connection) {
    const sender = await openSender(connection, "work");
    for (let count = 0; count < 12; count++) {
      await send(sender, labelled("order"));
    }
    const session = connection.create_session(4);
    session.begin();
    session.open_receiver({ source: "work", autoaccept: false, credit_window: 6 });
    for (;;) {
      const answer = await fetch(`http://${process.argv[5]}/api/v1/queues/work/why`);
      const { cause } = /** @type {{cause: string}} */ (await answer.json());
      if (cause === "session-window-closed") {
        console.log(cause);
        return;
      }
    }
  },

  async select(connection) {
    const subjects = Array.from({ length: 10000 }, (_, index) => String(index).padStart(36, "0"));
    const sender = await openSender(connection, "work");
    await send(sender, labelled("unlisted"));
    await send(sender, labelled(subjects[9999]));
    const filter = rhea.filter.selector(`JMSType IN ('${subjects.join("', '")}')`);
    const [context] = await once(connection.open_receiver({ source: { address: "work", filter } }), "message");
    report(context);
  },

  async reply(connection) {
    const server = await connect(broker, {});
    const relay = await openSender(server, { target: {} });
    server.open_receiver("requests").on("message", (/** @type {rhea.EventContext} */ context) => {
      report(context);
      relay.send({ ...labelled("reply"), to: context.message?.reply_to, correlation_id: context.message?.message_id });
    });

    const replies = connection.open_receiver({ source: { address: "", dynamic: true } });
    await once(replies, "receiver_open");
    const answered = once(replies, "message");
    await send(await openSender(connection, "requests"), { ...labelled("request"), message_id: "r1", reply_to: replies.source.address });
    const [context] = await answered;
    report(context);
    console.log(`correlated with ${context.message.correlation_id}`);
    console.log(replies.source.address);
    await close(server);
  },
};

const connection = await connect(broker, {});
await scenes[scene](connection);
await close(connection);
