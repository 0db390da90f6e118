package io.github.towlinemq.suite;

import static io.github.towlinemq.suite.Checks.await;
import static io.github.towlinemq.suite.Checks.deliveryCount;
import static io.github.towlinemq.suite.Checks.expect;
import static io.github.towlinemq.suite.Checks.expectNothing;
import static io.github.towlinemq.suite.Checks.expectOnly;
import static io.github.towlinemq.suite.Checks.label;
import static io.github.towlinemq.suite.Checks.numbered;
import static io.github.towlinemq.suite.Checks.settle;
import static io.github.towlinemq.suite.Client.QPID;
import static io.github.towlinemq.suite.Draft.draft;
import static jakarta.jms.Session.AUTO_ACKNOWLEDGE;
import static jakarta.jms.Session.CLIENT_ACKNOWLEDGE;
import static jakarta.jms.Session.SESSION_TRANSACTED;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import jakarta.jms.Connection;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.qpid.jms.message.JmsMessageSupport;
import org.junit.jupiter.api.Test;

/** What counts as a failed delivery, and what follows from it. */
class RetryTest extends BrokerTest {
    @EverySize
    void afterMaxDeliveriesAMessageIsDeadLetteredWithItsHistory() throws Exception {
        Queue queue = queue("thrice");
        long start = System.currentTimeMillis();
        send(queue, draft("poison").timeToLive(3_600_000), draft("good"));
        Session session = session(SESSION_TRANSACTED);
        MessageConsumer consumer = session.createConsumer(queue);
        for (int attempt = 1; attempt <= 3; attempt++) {
            Message message = expect(consumer, "poison");
            assertEquals(attempt, deliveryCount(message));
            assertEquals(attempt > 1, message.getJMSRedelivered());
            consumer = rollBackToBroker(session, consumer, queue);
        }
        assertEquals(1, deliveryCount(expectOnly(consumer, "good")));

        Message dead = expectOnly(deadLetters(), "poison");
        assertEquals(queue.getQueueName(), dead.getStringProperty("_AMQ_ORIG_ADDRESS"));
        assertEquals(queue.getQueueName(), dead.getStringProperty("_AMQ_ORIG_QUEUE"));
        assertEquals("max-deliveries", dead.getStringProperty("TOWLINE_DEAD_REASON"));
        long time = dead.getLongProperty("TOWLINE_DEAD_TIME");
        assertTrue(start <= time && time <= System.currentTimeMillis(), "dead at " + time);
        assertEquals(0, dead.getJMSExpiration());
        assertEquals(1, deliveryCount(dead));
    }

    @EverySize
    void aSubscriptionDeadLettersOnlyItsOwnCopy() throws Exception {
        String subscription = unique("thrice") + "::billing";
        MessageConsumer failing = consumer(CLIENT.topic(subscription), CLIENT_ACKNOWLEDGE);
        MessageConsumer healthy = consumer(topic("thrice"), AUTO_ACKNOWLEDGE, NO_PREFETCH);
        send(topic("thrice"), "a");
        Checks.reject(failing, "a");

        Message dead = expectOnly(deadLetters(), "a");
        assertEquals(unique("thrice"), dead.getStringProperty("_AMQ_ORIG_ADDRESS"));
        assertEquals(subscription, dead.getStringProperty("_AMQ_ORIG_QUEUE"));
        assertEquals("rejected", dead.getStringProperty("TOWLINE_DEAD_REASON"));
        assertFalse(expectOnly(healthy, "a").propertyExists("TOWLINE_DEAD_REASON"));
        expectNothing(failing);
    }

    @Test
    void aPolicyNamesTheDeadLetterQueueAndASelectorFindsALetterByItsOrigin() throws Exception {
        send(queue("owndlq"), "a");
        MessageConsumer consumer = consumer(queue("owndlq"), CLIENT_ACKNOWLEDGE);
        failAttempt(consumer, expect(consumer, "a"), queue("owndlq"));
        expect(selecting(CLIENT.queue("dead.elsewhere"), "_AMQ_ORIG_QUEUE = '" + unique("owndlq") + "'"), "a");
        expectNothing(deadLetters());
    }

    @EverySize
    @Only(with = QPID, needs = "AMQP's outcomes")
    void deathRollbackAndAFailedOutcomeCountAndAReleaseDoesNot() throws Exception {
        Queue queue = queue("thrice");
        send(queue, "a");
        Wire wire = wire();
        MessageConsumer dying = connect(wire).createSession(CLIENT_ACKNOWLEDGE).createConsumer(queue);
        assertEquals(1, deliveryCount(expect(dying, "a")));
        wire.cut();

        Session transacted = session(SESSION_TRANSACTED, NO_PREFETCH);
        assertEquals(2, deliveryCount(expect(transacted.createConsumer(queue), "a")));
        transacted.rollback();

        MessageConsumer consumer = consumer(queue, CLIENT_ACKNOWLEDGE);
        for (int release = 0; release < 5; release++) {
            Message message = expect(consumer, "a");
            assertEquals(3, deliveryCount(message));
            settle(message, JmsMessageSupport.RELEASED);
        }
        settle(expect(consumer, "a"), JmsMessageSupport.MODIFIED_FAILED);
        expectOnly(deadLetters(), "a");
        expectNothing(consumer);
    }

    @Test
    @Only(with = QPID, needs = "AMQP's outcomes")
    void aMessageUndeliverableHereGoesToAnotherConsumer() throws Exception {
        send(queue(), "a", "b");
        MessageConsumer refusing = consumer(queue(), CLIENT_ACKNOWLEDGE, NO_PREFETCH);
        settle(expect(refusing, "a"), JmsMessageSupport.MODIFIED_FAILED_UNDELIVERABLE);
        expectOnly(refusing, "b");
        assertEquals(2, deliveryCount(expectOnly(consumer(queue()), "a")));
    }

    @Test
    void theRetryDelayGrows() throws Exception {
        assertRetriesWait(queue("backoff"), 200, 600);
    }

    @Test
    void theRetryDelayStopsGrowingAtItsCap() throws Exception {
        // Without the cap, the second delay would outlast the test's patience.
        assertRetriesWait(queue("capped"), 100, 300, 300);
    }

    @Test
    void onlyTheFailedMessageWaitsOutTheRetryDelay() throws Exception {
        send(queue("retry1h"), "failed", "prefetched");
        Session session = session(SESSION_TRANSACTED);
        MessageConsumer consumer = session.createConsumer(queue("retry1h"));
        expect(consumer, "failed");
        expectOnly(rollBackToBroker(session, consumer, queue("retry1h")), "prefetched");
    }

    @Test
    void aMessageThatKillsItsConsumerTakesNoneOfItsNeighboursWithIt() throws Exception {
        Queue queue = queue("thrice");
        Set<String> unprocessed = new HashSet<>(List.of(numbered("m", 1000)));
        sender(queue).pipeline(numbered("m", 1000), Draft::draft);
        unprocessed.remove("m500");
        MessageConsumer dead = deadLetters();
        Wire wire = wire();
        int deaths = 0;
        while (consumeUntilPoisoned(wire, queue, unprocessed)) {
            deaths++;
            assertTrue(deaths <= 10, "the poison keeps coming");
        }
        expectOnly(dead, "m500");
        assertEquals(List.of(), contents(queue));
    }

    @Test
    void anOrderlyCloseIsNoFailureAndAConsumersCloseIsNotEvenCounted() throws Exception {
        Queue queue = queue("releases");
        int size = 50_000;
        send(queue, draft("a").size(size), draft("b").size(size));
        for (int round = 0; round < 4; round++) {
            for (int level = 0; level < 3; level++) {
                try (Wire wire = new Wire(broker()); Connection connection = connect(wire)) {
                    Session session = connection.createSession(CLIENT_ACKNOWLEDGE);
                    MessageConsumer consumer = session.createConsumer(queue);
                    await("both are prefetched", () -> wire.bytesToClients() > 2 * size);
                    List.<AutoCloseable>of(consumer, session, connection).get(level).close();
                }
            }
        }
        // Each round closed a session and a connection, which do not say what their application has seen.
        // ActiveMQ's client does say.
        int count = CLIENT == QPID ? 9 : 1;
        MessageConsumer consumer = consumer(queue);
        assertEquals(count, deliveryCount(expect(consumer, "a")));
        assertEquals(count, deliveryCount(expect(consumer, "b")));
    }

    @EverySize
    void aMessageThatASessionClosesOnUnacknowledgedIsMarkedRedelivered() throws Exception {
        // ActiveMQ's client says that the application has had it, which makes each round a failure.
        Queue queue = queue(CLIENT == QPID ? "releases" : "plain");
        send(queue, "seen", "prefetched");
        for (int round = 1; round <= 4; round++) {
            try (Session session = session(INDIVIDUAL_ACKNOWLEDGE)) {
                Message message = expect(session.createConsumer(queue), "seen");
                assertEquals(round, deliveryCount(message));
                assertEquals(round > 1, message.getJMSRedelivered());
            }
        }
        expectOnly(consumer(queue), "seen", "prefetched");
        expectNothing(deadLetters());
    }

    @Test
    void closingAClientAcknowledgingSessionCountsADeliveryOnce() throws Exception {
        send(queue(), "a");
        for (int round = 1; round <= 8; round++) {
            try (Session session = session(CLIENT_ACKNOWLEDGE)) {
                assertEquals(round, deliveryCount(expect(session.createConsumer(queue()), "a")));
            }
        }
    }

    @Test
    void whatIsPrefetchedAgainAndAgainStaysWithinAClientsOwnLimit() throws Exception {
        String[] labels = Checks.numbered("m", 12);
        send(queue(), labels);
        for (String label : labels) {
            try (Connection connection = connect("jms.redeliveryPolicy.maxRedeliveries=3")) {
                expect(connection.createSession(AUTO_ACKNOWLEDGE).createConsumer(queue()), label);
            }
        }
        expectNothing(deadLetters());
    }

    @Test
    void aDurableSubscribersCloseDoesNotCountWhatItHadOnlyPrefetched() throws Exception {
        Wire wire = wire();
        int size = 50_000;
        Session session = connect(wire, "jms.clientID=" + unique("client")).createSession(AUTO_ACKNOWLEDGE);
        try (MessageConsumer subscriber = session.createDurableConsumer(topic(), "daily")) {
            send(topic(), draft("seen"), draft("prefetched").size(size));
            expect(subscriber, "seen");
            await("both are prefetched", () -> wire.bytesToClients() > size);
        }
        assertEquals(1, deliveryCount(expect(session.createDurableConsumer(topic(), "daily"), "prefetched")));
    }

    @Test
    void aTransactedSessionsCloseDoesNotCountWhatItHadOnlyPrefetched() throws Exception {
        send(queue(), "seen", "prefetched");
        try (Session session = session(SESSION_TRANSACTED)) {
            expect(session.createConsumer(queue()), "seen");
            await("both are out", () -> contents(queue()).isEmpty());
        }
        MessageConsumer consumer = consumer(queue());
        assertEquals(2, deliveryCount(expect(consumer, "seen")));
        assertEquals(1, deliveryCount(expect(consumer, "prefetched")));
    }

    @Test
    void aListenerThatAlwaysThrowsDoesNotSpinForEver() throws Exception {
        AtomicInteger attempts = new AtomicInteger();
        consumer(queue("releases")).setMessageListener(message -> {
            attempts.incrementAndGet();
            throw new IllegalArgumentException("cannot handle this");
        });
        send(queue("releases"), "poison");
        expectOnly(deadLetters(), "poison");
        // Qpid JMS releases, so max_releases and then max_deliveries apply. ActiveMQ's client redelivers six times.
        assertEquals(CLIENT == QPID ? 3 + 2 : 1 + 6, attempts.get());
    }

    @Test
    void prefetchedMessagesAreNotDeadLetteredForOtherMessagesRollbacks() throws Exception {
        Queue queue = queue("releases");
        String[] poisons = numbered("poison", 8);
        send(queue, poisons);
        send(queue, "innocent");
        Session session = session(SESSION_TRANSACTED);
        MessageConsumer consumer = session.createConsumer(queue);
        for (String poison : poisons) {
            for (int attempt = 1; attempt <= 2; attempt++) {
                assertEquals(attempt, deliveryCount(expect(consumer, poison)));
                consumer = rollBackToBroker(session, consumer, queue);
            }
        }
        assertEquals(1, deliveryCount(expect(consumer, "innocent")));
        expectOnly(deadLetters(), poisons);
    }

    /** Runs one life of a consumer that dies on m500. Returns false if it lived until nothing was left. */
    private boolean consumeUntilPoisoned(Wire wire, Queue queue, Set<String> unprocessed) throws Exception {
        Session session = connect(wire).createSession(CLIENT_ACKNOWLEDGE);
        MessageConsumer consumer = session.createConsumer(queue);
        AtomicBoolean poisoned = new AtomicBoolean();
        await("the consumer dies or finishes", () -> {
            for (Message message = Checks.poll(consumer); message != null; message = Checks.poll(consumer)) {
                if (label(message).equals("m500")) {
                    poisoned.set(true);
                    return true;
                }
                unprocessed.remove(label(message));
                message.acknowledge();
            }
            return unprocessed.isEmpty() && operator().depth(queue.getQueueName()) == 0;
        });
        wire.cut();
        return poisoned.get();
    }

    /** Fails a client-acknowledging consumer's message, and returns the consumer for the next attempt. */
    private MessageConsumer failAttempt(MessageConsumer consumer, Message message, Queue queue) throws JMSException {
        if (CLIENT == QPID) {
            settle(message, JmsMessageSupport.MODIFIED_FAILED);
            return consumer;
        }
        consumer.close();
        return consumer(queue, CLIENT_ACKNOWLEDGE);
    }

    private void assertRetriesWait(Queue queue, long... delaysMillis) throws Exception {
        send(queue, "a");
        MessageConsumer consumer = consumer(queue, CLIENT_ACKNOWLEDGE);
        Message message = expect(consumer, "a");
        for (long delay : delaysMillis) {
            long failedAt = System.currentTimeMillis();
            consumer = failAttempt(consumer, message, queue);
            message = expect(consumer, "a");
            long waited = System.currentTimeMillis() - failedAt;
            assertTrue(waited >= delay, "retried after " + waited + " ms instead of " + delay);
        }
    }
}
