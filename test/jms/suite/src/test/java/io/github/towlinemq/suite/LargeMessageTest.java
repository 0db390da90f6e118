package io.github.towlinemq.suite;

import static io.github.towlinemq.suite.Checks.await;
import static io.github.towlinemq.suite.Checks.expect;
import static io.github.towlinemq.suite.Checks.expectOnly;
import static io.github.towlinemq.suite.Checks.numbered;
import static io.github.towlinemq.suite.Checks.receive;
import static io.github.towlinemq.suite.Client.QPID;
import static io.github.towlinemq.suite.Draft.draft;
import static jakarta.jms.Session.AUTO_ACKNOWLEDGE;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.github.towlinemq.harness.Binary;
import jakarta.jms.Connection;
import jakarta.jms.JMSException;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Session;
import java.io.OutputStream;
import java.nio.charset.StandardCharsets;
import java.util.stream.IntStream;
import org.apache.qpid.jms.JmsConnectionFactory;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** What only large messages meet. {@link EverySize} runs their life cycle. */
class LargeMessageTest extends BrokerTest {
    private static final int MIB = 1 << 20;

    @Test
    void aMessageFarLargerThanTheBrokersMemoryLimitArrivesWhole() throws Exception {
        useOwnBroker("memory = \"64MiB\"");
        // This one transfer may take longer than the suite's usual patience.
        Connection connection = CLIENT == QPID ? connect(new JmsConnectionFactory(broker().amqpUrl())) : connect();
        Session session = connection.createSession(AUTO_ACKNOWLEDGE);
        sender(session, queue()).send(draft("huge").size(200 * MIB), draft("small"));
        expectOnly(session.createConsumer(queue()), "huge", "small");
    }

    @Test
    void everySizeAroundTheThresholdArrivesWhole() throws Exception {
        // The headers' length is the client's business, so the body steps over every place where the threshold can be.
        String[] sizes = IntStream.rangeClosed(100 * 1024 - 600, 100 * 1024 + 1).filter(size -> size % 3 == 0)
                .mapToObj(Integer::toString).toArray(String[]::new);
        sender(queue()).pipeline(sizes, size -> draft(size).size(Integer.parseInt(size)));
        expectOnly(consumer(queue()), sizes);
    }

    @Test
    void aLargeTextMessageArrivesWhole() throws Exception {
        String text = String.join("ß", numbered("", 500_000));
        Session session = session(AUTO_ACKNOWLEDGE);
        session.createProducer(queue()).send(session.createTextMessage(text));
        assertTrue(text.equals(receive(consumer(queue())).getBody(String.class)), "the text differs");
    }

    @ParameterizedTest
    @ValueSource(ints = {1024, 5 * MIB + 1})
    void aPipeIntoTowlineSendIsReadWhole(int size) throws Exception {
        byte[] body = Draft.body("piped", size);
        Process send = Binary.command("send", unique("plain"), "--file", "-", "--url", broker().amqpUrl())
                .redirectErrorStream(true).start();
        closing(send::destroyForcibly);
        try (OutputStream pipe = send.getOutputStream()) {
            pipe.write(body);
        }
        String output = new String(send.getInputStream().readAllBytes(), StandardCharsets.UTF_8);
        assertEquals(0, send.waitFor(), output);
        assertArrayEquals(body, receive(consumer(queue())).getBody(byte[].class));
    }

    @Test
    void anInterruptedSendNeverAppearsAndAnInterruptedDeliveryComesAgainWhole() throws Exception {
        useOwnBroker();
        send(queue(), draft("delivered twice").size(24 * MIB));
        Wire wire = wire();
        Sender sender = sender(connect(wire).createSession(AUTO_ACKNOWLEDGE), queue());
        wire.cutAfter(12 * MIB);
        assertThrows(JMSException.class, () -> sender.send(draft("unfinished").size(24 * MIB)));

        MessageConsumer consumer = connect(wire, NO_PREFETCH).createSession(AUTO_ACKNOWLEDGE).createConsumer(queue());
        wire.cutAfter(12 * MIB);
        assertThrows(JMSException.class, () -> receive(consumer));
        assertEquals(1, operator().depth(unique("plain")));
        crashAndRestart();

        send(queue(), "small");
        expectOnly(consumer(queue()), "delivered twice", "small");
    }

    @Test
    @Only(with = QPID, needs = "messages in several frames")
    void smallMessagesPassALargeOneOnTheSameSession() throws Exception {
        int large = 64 * MIB;
        send(queue("large"), draft("large").size(large));
        send(queue("small"), "small");
        Wire wire = wire();
        wire.slowDown(5);
        Session session = connect(wire).createSession(AUTO_ACKNOWLEDGE);
        MessageConsumer bulk = session.createConsumer(queue("large"));
        await("the large message is on its way", () -> wire.bytesToClients() > MIB);
        expect(session.createConsumer(queue("small")), "small");
        assertTrue(wire.bytesToClients() < large, "the small message waited for the large one");
        wire.slowDown(0);
        expect(bulk, "large");
    }

    @Test
    void theHoldLimitDoesNotFireWhileBytesAreMoving() throws Exception {
        send(queue("holdlimit"), draft("slow").size(16 * MIB));
        Wire wire = wire();
        // At least 256 pauses make nearly twice the limit.
        wire.slowDown(15);
        MessageConsumer consumer = connect(wire).createSession(AUTO_ACKNOWLEDGE).createConsumer(queue("holdlimit"));
        assertFalse(expectOnly(consumer, "slow").getJMSRedelivered());
    }
}
