package io.github.towlinemq.suite;

import static io.github.towlinemq.suite.Checks.await;
import static io.github.towlinemq.suite.Checks.browse;
import static io.github.towlinemq.suite.Checks.deliveryCount;
import static io.github.towlinemq.suite.Checks.drain;
import static io.github.towlinemq.suite.Checks.expect;
import static io.github.towlinemq.suite.Checks.expectNothing;
import static io.github.towlinemq.suite.Checks.expectOnly;
import static io.github.towlinemq.suite.Checks.label;
import static io.github.towlinemq.suite.Checks.numbered;
import static io.github.towlinemq.suite.Checks.receive;
import static io.github.towlinemq.suite.Client.QPID;
import static io.github.towlinemq.suite.Draft.draft;
import static jakarta.jms.Session.AUTO_ACKNOWLEDGE;
import static jakarta.jms.Session.CLIENT_ACKNOWLEDGE;
import static jakarta.jms.Session.DUPS_OK_ACKNOWLEDGE;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertTrue;

import jakarta.jms.JMSException;
import jakarta.jms.MapMessage;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.ObjectMessage;
import jakarta.jms.Session;
import jakarta.jms.StreamMessage;
import jakarta.jms.TextMessage;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Sending to queues, and receiving from them in each way that JMS has. */
class QueueTest extends BrokerTest {
    @EverySize
    void persistentAndNonPersistentMessagesKeepOneOrder() throws Exception {
        send(queue(), draft("a"), draft("b").nonPersistent(), draft("c"), draft("d").nonPersistent());
        expectOnly(consumer(queue()), "a", "b", "c", "d");
    }

    @EverySize
    void consumersTakeTurns() throws Exception {
        MessageConsumer first = consumer(queue());
        MessageConsumer second = consumer(queue());
        roundTrip();
        send(queue(), "a", "b", "c", "d");
        assertEquals(Set.of(List.of("a", "c"), List.of("b", "d")), Set.of(drain(first), drain(second)));
    }

    @EverySize
    void returnedMessagesRegainTheirPlace() throws Exception {
        send(queue(), "a", "b", "c");
        Session session = session(INDIVIDUAL_ACKNOWLEDGE, NO_PREFETCH);
        expect(session.createConsumer(queue()), "a", "b").acknowledge();
        session.close();
        expectOnly(consumer(queue()), "a", "c");
    }

    @Test
    void headersAndTypedPropertiesArriveUnchanged() throws Exception {
        Map<String, Object> properties = Map.of("aBoolean", true, "aByte", (byte) -1, "aShort", (short) 2, "anInt", 3,
                "aLong", 1L << 40, "aFloat", 1.5f, "aDouble", 2.5, "aString", "größe \u2693");
        Sender sender = sender(queue());
        Message sent = sender.prepare(draft("a").priority(7).timeToLive(3_600_000).with("JMSXGroupID", "g"));
        for (Map.Entry<String, Object> property : properties.entrySet()) {
            sent.setObjectProperty(property.getKey(), property.getValue());
        }
        sent.setJMSCorrelationID("correlation");
        sent.setJMSType("type");
        sent.setJMSReplyTo(topic());
        sender.producer().send(sent);

        Message received = expect(consumer(queue()), "a");
        assertEquals(headers(sent), headers(received));
        for (Map.Entry<String, Object> property : properties.entrySet()) {
            assertEquals(property.getValue(), received.getObjectProperty(property.getKey()));
        }
        assertFalse(received.getJMSRedelivered());
        assertEquals(1, deliveryCount(received));
    }

    @Test
    void everyKindOfBodyArrivesAsItsKind() throws Exception {
        Session session = session(AUTO_ACKNOWLEDGE);
        MapMessage map = session.createMapMessage();
        map.setInt("count", 3);
        StreamMessage stream = session.createStreamMessage();
        stream.writeLong(4);
        MessageProducer producer = session.createProducer(queue());
        for (Message message : List.of(session.createTextMessage("text"), map, stream,
                session.createObjectMessage(Duration.ofDays(5)), session.createMessage())) {
            producer.send(message);
        }
        MessageConsumer consumer = consumer(queue());
        assertEquals("text", assertInstanceOf(TextMessage.class, receive(consumer)).getText());
        assertEquals(3, assertInstanceOf(MapMessage.class, receive(consumer)).getInt("count"));
        assertEquals(4, assertInstanceOf(StreamMessage.class, receive(consumer)).readLong());
        assertEquals(Duration.ofDays(5), assertInstanceOf(ObjectMessage.class, receive(consumer)).getObject());
        assertNull(receive(consumer).getBody(Object.class));
    }

    @ParameterizedTest
    @ValueSource(ints = {AUTO_ACKNOWLEDGE, DUPS_OK_ACKNOWLEDGE, CLIENT_ACKNOWLEDGE, INDIVIDUAL_ACKNOWLEDGE})
    void anAcknowledgedMessageIsGone(int mode) throws Exception {
        send(queue(), "a", "b");
        Session session = session(mode);
        try (MessageConsumer consumer = session.createConsumer(queue())) {
            expect(consumer, "a").acknowledge();
        }
        session.close();
        assertFalse(expectOnly(consumer(queue()), "b").getJMSRedelivered());
    }

    @EverySize
    void clientAcknowledgementCoversAllThatTheSessionHasSeen() throws Exception {
        send(queue(), "a", "b", "c");
        Session session = session(CLIENT_ACKNOWLEDGE);
        MessageConsumer consumer = session.createConsumer(queue());
        expect(consumer, "a", "b").acknowledge();
        expect(consumer, "c");
        session.close();
        assertTrue(expectOnly(consumer(queue()), "c").getJMSRedelivered());
    }

    @Test
    void recoverReplaysInTheClientAndCountsNothingInTheBroker() throws Exception {
        send(queue("thrice"), "a", "b");
        Session session = session(CLIENT_ACKNOWLEDGE);
        MessageConsumer consumer = session.createConsumer(queue("thrice"));
        for (int count = 1; count <= 5; count++) {
            assertEquals(count, deliveryCount(expect(consumer, "a", "b")));
            session.recover();
        }
        expect(consumer, "a", "b").acknowledge();
        session.close();
        assertEquals(List.of(), contents(queue("thrice")));
        expectNothing(deadLetters());
    }

    @Test
    @Only(with = QPID, needs = "AMQP's pre-settled transfers")
    void presettledSendsAndDeliveriesWork() throws Exception {
        Session session = session(CLIENT_ACKNOWLEDGE, "jms.presettlePolicy.presettleAll=true");
        sender(session, queue()).send("a", "b");
        expect(session.createConsumer(queue()), "a", "b");
        session.close();
        expectNothing(consumer(queue()));
    }

    @EverySize
    void aConsumerWithoutPrefetchTakesOnlyWhatItAsksFor() throws Exception {
        MessageConsumer puller = consumer(queue(), AUTO_ACKNOWLEDGE, NO_PREFETCH);
        assertNull(puller.receive(10));
        send(queue(), "a", "b", "c");
        expect(puller, "a");
        expectOnly(consumer(queue()), "b", "c");
        expectNothing(puller);
    }

    @Test
    void aListenerGetsPipelinedSendsInOrder() throws Exception {
        BlockingQueue<Message> heard = new LinkedBlockingQueue<>();
        consumer(queue()).setMessageListener(heard::add);
        String[] labels = numbered("m", 2500);
        sender(queue()).pipeline(labels, Draft::draft);
        await("the listener has everything", () -> heard.size() >= labels.length);
        for (String expected : labels) {
            assertEquals(expected, label(heard.remove()));
        }
    }

    @EverySize
    void aBrowserShowsMatchesAndRemovesNothing() throws Exception {
        send(queue(), draft("a").with("colour", "red"), draft("b"), draft("c").with("colour", "red"));
        assertEquals(List.of("a", "b", "c"), contents(queue()));
        assertEquals(List.of("a", "c"), browse(session(AUTO_ACKNOWLEDGE).createBrowser(queue(), "colour = 'red'")));
        assertFalse(expectOnly(consumer(queue()), "a", "b", "c").getJMSRedelivered());
    }

    @Test
    void aBrowserReachesPastItsPrefetch() throws Exception {
        String[] labels = numbered("m", 2500);
        sender(queue()).pipeline(labels, Draft::draft);
        assertEquals(List.of(labels), contents(queue()));
    }

    @Test
    void anIdleConnectionIsKeptAliveByHeartbeats() throws Exception {
        MessageConsumer consumer = consumer(queue(), AUTO_ACKNOWLEDGE, "amqp.idleTimeout=2000");
        send(queue(), draft("late").delay(3000));
        expect(consumer, "late");
    }

    @Test
    @Only(with = QPID, needs = "SASL")
    void aClientMaySkipSasl() throws Exception {
        send(queue(), "a");
        expect(consumer(queue(), AUTO_ACKNOWLEDGE, "amqp.saslLayer=false"), "a");
    }

    private static List<Object> headers(Message message) throws JMSException {
        return List.of(message.getJMSMessageID(), message.getJMSTimestamp(), message.getJMSCorrelationID(),
                message.getJMSType(), message.getJMSReplyTo(), message.getJMSDestination(), message.getJMSPriority(),
                message.getJMSExpiration(), message.getJMSDeliveryMode(), message.getStringProperty("JMSXGroupID"));
    }
}
