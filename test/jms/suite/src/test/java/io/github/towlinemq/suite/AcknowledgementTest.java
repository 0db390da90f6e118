package io.github.towlinemq.suite;

import static io.github.towlinemq.suite.Checks.await;
import static io.github.towlinemq.suite.Checks.browse;
import static io.github.towlinemq.suite.Checks.deliveryCount;
import static io.github.towlinemq.suite.Checks.expect;
import static io.github.towlinemq.suite.Checks.expectNothing;
import static io.github.towlinemq.suite.Checks.expectOnly;
import static io.github.towlinemq.suite.Checks.label;
import static io.github.towlinemq.suite.Checks.numbered;
import static io.github.towlinemq.suite.Checks.receive;
import static io.github.towlinemq.suite.Draft.draft;
import static io.github.towlinemq.suite.Draft.grouped;
import static io.github.towlinemq.suite.Draft.ordered;
import static jakarta.jms.Session.AUTO_ACKNOWLEDGE;
import static jakarta.jms.Session.CLIENT_ACKNOWLEDGE;
import static jakarta.jms.Session.DUPS_OK_ACKNOWLEDGE;
import static jakarta.jms.Session.SESSION_TRANSACTED;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertTrue;

import jakarta.jms.Connection;
import jakarta.jms.Destination;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageListener;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** The ways in which ActiveMQ's client acknowledges, redelivers and gives up. */
class AcknowledgementTest extends ActiveMqTest {
    @ParameterizedTest
    @CsvSource({"1, true", "3, false", "3, true"})
    void acknowledgementsThatTheClientWouldHoldBackStallNoOrderingGroup(int mode, boolean optimized) throws Exception {
        String[] labels = numbered("A", 40);
        for (Destination destination : List.of(queue(), topic())) {
            MessageConsumer receiver = consumer(destination, mode, "jms.optimizeAcknowledge=" + optimized);
            sender(destination).pipeline(labels, Draft::ordered);
            expect(receiver, labels);
            receiver.close();

            BlockingQueue<Message> heard = new LinkedBlockingQueue<>();
            consumer(destination, mode, "jms.optimizeAcknowledge=" + optimized).setMessageListener(heard::add);
            sender(destination).pipeline(labels, Draft::ordered);
            for (String expected : labels) {
                assertEquals(expected, label(next(heard)));
            }
        }
        awaitDepth(queue(), 0);
    }

    @Test
    void aDupsOkSubscriberThatStartsLateStallsNoOrderingGroup() throws Exception {
        Connection connection = closing(CLIENT.factory(broker().amqpPort(), false, "jms.clientID=" + unique("client"))
                .createConnection());
        MessageConsumer subscriber = connection.createSession(DUPS_OK_ACKNOWLEDGE).createDurableConsumer(topic(), "d");
        send(topic(), ordered("A1"), ordered("A2"), ordered("A3"));
        outlastTheReminders();
        connection.start();
        expect(subscriber, "A1", "A2", "A3");
    }

    @Test
    void aSubscriberThatIsSlowToAskForItsFirstMessageStallsNoOrderingGroup() throws Exception {
        for (int mode : List.of(AUTO_ACKNOWLEDGE, DUPS_OK_ACKNOWLEDGE)) {
            try (MessageConsumer subscriber = consumer(topic(), mode)) {
                send(topic(), ordered("A1"), ordered("A2"), ordered("A3"));
                outlastTheReminders();
                expectOnly(subscriber, "A1", "A2", "A3");
            }
        }
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aSlowSubscribersListenerThatThrowsGetsItsMessageAgain(boolean startsLate) throws Exception {
        BlockingQueue<Message> heard = new LinkedBlockingQueue<>();
        MessageConsumer subscriber = consumer(topic());
        if (startsLate) {
            send(topic(), ordered("A1"), ordered("A2"), ordered("A3"));
            outlastTheReminders();
        }
        subscriber.setMessageListener(failingOnce(heard, AcknowledgementTest::outlastTheReminders));
        if (!startsLate) {
            send(topic(), ordered("A1"), ordered("A2"), ordered("A3"));
        }
        for (String expected : List.of("A1", "A1", "A2", "A2", "A3", "A3")) {
            assertEquals(expected, label(next(heard)));
        }
    }

    @Test
    void individualAcknowledgementsInAnyOrderFinishOnlyTheirMessages() throws Exception {
        send(queue(), numbered("m", 6));
        Session session = session(INDIVIDUAL_ACKNOWLEDGE, "jms.prefetchPolicy.all=2");
        MessageConsumer consumer = session.createConsumer(queue());
        List<Message> messages = new ArrayList<>();
        for (String expected : numbered("m", 5)) {
            messages.add(expect(consumer, expected));
        }
        for (int index : List.of(4, 0, 2)) {
            messages.get(index).acknowledge();
        }
        session.close();
        awaitDepth(queue(), 3);
        MessageConsumer heir = consumer(queue());
        assertEquals(2, deliveryCount(expect(heir, "m2", "m4")));
        assertEquals(1, deliveryCount(expectOnly(heir, "m6")));
    }

    @ParameterizedTest
    @ValueSource(strings = {"transactedIndividualAck", "nonBlockingRedelivery", "messagePrioritySupported",
        "sendAcksAsync=false&jms.alwaysSyncSend"})
    void aTransactionsOtherWaysToAcknowledgeRollBackAndCommit(String option) throws Exception {
        String[] labels = numbered("m", 30);
        send(queue(), labels);
        Session session = session(SESSION_TRANSACTED, "jms.prefetchPolicy.all=4", "jms." + option + "=true");
        MessageConsumer consumer = session.createConsumer(queue());
        expect(consumer, labels);
        session.rollback();
        assertEquals(2, deliveryCount(expectOnly(consumer, labels)));
        assertEquals(labels.length, operator().depth(unique("plain")));
        session.commit();
        assertEquals(0, operator().depth(unique("plain")));
    }

    @ParameterizedTest
    @ValueSource(ints = {AUTO_ACKNOWLEDGE, CLIENT_ACKNOWLEDGE, SESSION_TRANSACTED})
    void aClientThatSortsByPriorityFinishesOnlyWhatItHasSeen(int mode) throws Exception {
        Session session = session(mode, "jms.messagePrioritySupported=true");
        MessageConsumer consumer = session.createConsumer(queue());
        send(queue(), draft("second").priority(7), draft("unseen").priority(1), draft("first").priority(9));
        ActiveMq.awaitPrefetched(consumer, 3);
        expect(consumer, "first", "second").acknowledge();
        if (mode == SESSION_TRANSACTED) {
            session.commit();
        }
        session.close();
        expectOnly(consumer(queue()), "unseen");
    }

    @Test
    void aNonBlockingRedeliveryLetsLaterMessagesCommitFirst() throws Exception {
        send(queue(), "failing", "later");
        Session session = session(SESSION_TRANSACTED, "jms.nonBlockingRedelivery=true",
                "jms.redeliveryPolicy.initialRedeliveryDelay=3600000");
        MessageConsumer consumer = session.createConsumer(queue());
        expect(consumer, "failing");
        session.rollback();
        expect(consumer, "later");
        session.commit();
        session.close();
        assertEquals(2, deliveryCount(expectOnly(consumer(queue()), "failing")));
    }

    @ParameterizedTest
    @ValueSource(ints = {0, 1, 3})
    void aBrowserOfAnyPrefetchShowsAllAndEnds(int prefetch) throws Exception {
        Session session = session(AUTO_ACKNOWLEDGE, "jms.prefetchPolicy.all=" + prefetch);
        assertEquals(List.of(), browse(session.createBrowser(queue())));
        String[] labels = numbered("m", 12);
        send(queue(), labels);
        assertEquals(List.of(labels), browse(session.createBrowser(queue())));
        assertEquals(List.of("m7"), browse(session.createBrowser(queue(), "label = 'm7'")));
        Session transacted = session(SESSION_TRANSACTED, "jms.prefetchPolicy.all=" + prefetch);
        assertEquals(List.of(labels), browse(transacted.createBrowser(queue())));
        transacted.commit();
        assertFalse(expectOnly(consumer(queue()), labels).getJMSRedelivered());
    }

    @Test
    void aPullThatWaitsGetsALaterMessageAndOneThatTimesOutLeavesNoCredit() throws Exception {
        MessageConsumer puller = consumer(queue(), AUTO_ACKNOWLEDGE, NO_PREFETCH);
        Future<Message> waiting = inBackground(puller::receive);
        send(queue(), draft("a").delay(100));
        assertEquals("a", label(resultOf(waiting)));
        assertNull(puller.receive(20));
        send(queue(), "b");
        expectOnly(consumer(queue()), "b");
    }

    @Test
    void aMessageThatExpiresInTheClientExpiresInTheBroker() throws Exception {
        MessageConsumer consumer = consumer(queue("expiring"), CLIENT_ACKNOWLEDGE);
        send(queue("expiring"), draft("before"), draft("brief").timeToLive(500), draft("after"));
        send(queue("expiring.clock"), draft("clock").timeToLive(500));
        MessageConsumer expired = ownMessagesIn("expired");
        List<String> gone = new ArrayList<>(List.of(label(receive(expired))));
        await("the time is up", () -> operator().depth(unique("expiring.clock")) == 0);
        expect(consumer, "before", "after").acknowledge();
        gone.add(label(receive(expired)));
        assertEquals(Set.of("brief", "clock"), Set.copyOf(gone));
        awaitDepth(queue("expiring"), 0);
    }

    @EverySize
    void theSeventhRollbackDeadLettersWithTheClientsCause() throws Exception {
        send(queue(), "poison", "good");
        Session session = session(SESSION_TRANSACTED);
        MessageConsumer consumer = session.createConsumer(queue());
        for (int attempt = 1; attempt <= 7; attempt++) {
            assertEquals(attempt, deliveryCount(expect(consumer, "poison")));
            session.rollback();
        }
        assertEquals(1, deliveryCount(expectOnly(consumer, "good")));
        Message dead = expectOnly(deadLetters(), "poison");
        assertTrue(dead.getStringProperty(POISON_CAUSE).contains("exceeds redelivery policy limit"));
        assertEquals(unique("plain"), dead.getStringProperty("_AMQ_ORIG_QUEUE"));
    }

    @Test
    void aListenersExceptionIsInTheDeadLettersCause() throws Exception {
        consumer(queue()).setMessageListener(message -> {
            throw new IllegalArgumentException("cannot dispatch this: it exceeds the budget");
        });
        send(queue(), "poison");
        String cause = expectOnly(deadLetters(), "poison").getStringProperty(POISON_CAUSE);
        assertTrue(cause.contains("it exceeds the budget"), cause);
    }

    @ParameterizedTest
    @CsvSource({"retry, A1 A2", "skip, A2"})
    void poisonHoldsAnOrderingGroupForTheOperator(String action, String rest) throws Exception {
        Queue queue = queue("hold");
        send(queue, ordered("A1"), ordered("A2"));
        Session session = connectWithFailover(wire(), maximumRedeliveries(1)).createSession(SESSION_TRANSACTED);
        MessageConsumer consumer = session.createConsumer(queue);
        for (int attempt = 1; attempt <= 2; attempt++) {
            expectOnly(consumer, "A1");
            session.rollback();
        }
        send(queue, ordered("B1"));
        expectOnly(consumer, "B1");
        session.commit();
        expectNothing(deadLetters());

        operator().resolve(queue, "A", action);
        for (String expected : rest.split(" ")) {
            expectOnly(consumer, expected);
            session.commit();
        }
    }

    @Test
    void anOrderingWindowGivesThisClientOneMessageAtATime() throws Exception {
        send(queue("window"), ordered("A1"), ordered("A2"));
        Session session = session(SESSION_TRANSACTED, "jms.transactedIndividualAck=true");
        MessageConsumer consumer = session.createConsumer(queue("window"));
        expectOnly(consumer, "A1");
        session.rollback();
        expectOnly(consumer, "A1");
        session.commit();
        expectOnly(consumer, "A2");
    }

    @Test
    void aMessageGroupStaysWithItsOwnerAndInOrderThroughRollbacks() throws Exception {
        Session session = session(SESSION_TRANSACTED, PREFETCH_ONE);
        MessageConsumer owner = session.createConsumer(queue());
        send(queue(), grouped("A1"), grouped("A2"), grouped("A3"));
        expect(owner, "A1", "A2");
        MessageConsumer other = consumer(queue());
        session.rollback();
        expectNothing(other);
        expect(owner, "A1");
        session.commit();
        expect(owner, "A2");
        session.rollback();
        expectNothing(other);
        session.close();
        assertEquals(3, deliveryCount(expect(other, "A2")));
        expectOnly(other, "A3");
    }

    @Test
    void aConsumerThatIsOpenedForEachAttemptStillReachesTheClientsLimit() throws Exception {
        send(queue(), "poison");
        Connection connection = connect();
        for (int attempt = 1; attempt <= 7; attempt++) {
            try (Session session = connection.createSession(SESSION_TRANSACTED)) {
                try (MessageConsumer consumer = session.createConsumer(queue())) {
                    assertEquals(attempt, deliveryCount(expect(consumer, "poison")));
                }
                session.rollback();
            }
        }
        assertTrue(expectOnly(deadLetters(), "poison").propertyExists(POISON_CAUSE));
    }

    /** Returns a listener that does some work on each message, and throws at the first attempt. */
    private static MessageListener failingOnce(BlockingQueue<Message> heard, Runnable work) {
        AtomicInteger attempts = new AtomicInteger();
        return message -> {
            heard.add(message);
            if (attempts.incrementAndGet() % 2 == 1) {
                work.run();
                throw new IllegalArgumentException("not this time");
            }
        };
    }

    /** Is the slow work itself, during which the broker tries to get held acknowledgements out of the client. */
    private static void outlastTheReminders() {
        CompletableFuture.runAsync(() -> { }, CompletableFuture.delayedExecutor(400, TimeUnit.MILLISECONDS)).join();
    }
}
