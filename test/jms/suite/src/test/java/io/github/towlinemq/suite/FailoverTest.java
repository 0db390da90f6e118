package io.github.towlinemq.suite;

import static io.github.towlinemq.suite.Checks.await;
import static io.github.towlinemq.suite.Checks.deliveryCount;
import static io.github.towlinemq.suite.Checks.expect;
import static io.github.towlinemq.suite.Checks.expectNothing;
import static io.github.towlinemq.suite.Checks.expectOnly;
import static io.github.towlinemq.suite.Checks.label;
import static io.github.towlinemq.suite.Checks.numbered;
import static io.github.towlinemq.suite.Checks.receive;
import static io.github.towlinemq.suite.Draft.draft;
import static io.github.towlinemq.suite.Draft.ordered;
import static jakarta.jms.Session.CLIENT_ACKNOWLEDGE;
import static jakarta.jms.Session.SESSION_TRANSACTED;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import jakarta.jms.Connection;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Session;
import jakarta.jms.TemporaryQueue;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicReference;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.activemq.ActiveMQConnectionFactory;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** ActiveMQ's failover transport, which hides a lost socket from the application. */
class FailoverTest extends ActiveMqTest {
    private Wire wire;

    @BeforeEach
    void startBroker() throws Exception {
        useOwnBroker();
        wire = wire();
    }

    @Test
    void theFactorysDefaultFormOfUrlWorks() throws Throwable {
        Connection connection = connect(new ActiveMQConnectionFactory("failover://tcp://127.0.0.1:" + wire.port()));
        Session session = connection.createSession();
        Sender sender = sender(session, queue());
        sender.send("a");
        interrupt(connection, this::crashAndRestart);
        sender.send("b");
        expectOnly(session.createConsumer(queue()), "a", "b");
    }

    @EverySize
    void aSendWhoseResponseIsLostIsStoredOnce() throws Exception {
        Sender sender = sender(connectWithFailover(wire).createSession(), queue());
        int stored = 0;
        for (String label : List.of("cut", "killed")) {
            wire.loseReplies();
            Completion sent = sender.sendAsync(draft(label));
            awaitDepth(queue(), ++stored);
            if (label.equals("killed")) {
                crashAndRestart();
            }
            wire.cut();
            sent.confirmed();
        }
        sender.send("after");
        expectOnly(consumer(queue()), "cut", "killed", "after");
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void sendsAcrossKillsArriveExactlyOnceAndInOrder(boolean pipelined) throws Exception {
        Connection connection = connectWithFailover(wire);
        BlockingQueue<JMSException> failures = failuresOf(connection);
        Sender sender = sender(connection.createSession(), queue());
        AtomicInteger sent = new AtomicInteger();
        AtomicBoolean enough = new AtomicBoolean();
        Future<?> sending = inBackground(() -> {
            while (!enough.get()) {
                String[] labels = IntStream.rangeClosed(1, 20).mapToObj(index -> "m" + (sent.get() + index))
                        .toArray(String[]::new);
                if (pipelined) {
                    sender.pipeline(labels, Draft::draft);
                } else {
                    sender.send(labels);
                }
                sent.addAndGet(labels.length);
            }
            return null;
        });
        for (int kill = 0; kill < 4; kill++) {
            int before = sent.get();
            await("sends go on", () -> sent.get() > before + 20 || sending.isDone());
            crashAndRestart();
        }
        enough.set(true);
        resultOf(sending);
        expectOnly(consumer(queue()), numbered("m", sent.get()));
        assertEquals(List.of(), List.copyOf(failures));
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aConsumerThatAllowsNoRedeliverySeesWhatWasOnlyPrefetchedBeforeACrash(boolean listens) throws Exception {
        send(queue(), "a", "b");
        ActiveMq.awaitPrefetched(consumer(queue(), SESSION_TRANSACTED), 2);
        crashAndRestart();
        MessageConsumer consumer = consumer(queue(), SESSION_TRANSACTED, maximumRedeliveries(0));
        if (listens) {
            BlockingQueue<Message> heard = new LinkedBlockingQueue<>();
            consumer.setMessageListener(heard::add);
            assertEquals(List.of("a", "b"), List.of(label(next(heard)), label(next(heard))));
        } else {
            expectOnly(consumer, "a", "b");
        }
        expectNothing(deadLetters());
    }

    @Test
    void aDeadLetterThatAnOperatorRetriesReachesTheSameConsumer() throws Throwable {
        Connection connection = connectWithFailover(wire, maximumRedeliveries(1));
        Session session = connection.createSession(SESSION_TRANSACTED);
        MessageConsumer consumer = session.createConsumer(queue());
        interrupt(connection, wire::cut);
        send(queue(), "a");
        Set<String> ids = new HashSet<>();
        for (int round = 0; round < 2; round++) {
            for (int attempt = 1; attempt <= 2; attempt++) {
                Message message = expect(consumer, "a");
                assertEquals(attempt, deliveryCount(message));
                ids.add(message.getJMSMessageID());
                session.rollback();
            }
            awaitDepth(queue(), 0);
            operator().run("message", "retry", "DLQ", "--all", "--yes");
        }
        ids.add(expectOnly(consumer, "a").getJMSMessageID());
        session.commit();
        assertEquals(1, ids.size());
        expectNothing(deadLetters());
    }

    @Test
    void aMessageThatAnOperatorMovesBackReachesTheConnectionThatHasHadIt() throws Throwable {
        Connection connection = connectWithFailover(wire);
        interrupt(connection, wire::cut);
        send(queue(), "a");
        Session session = connection.createSession(CLIENT_ACKNOWLEDGE);
        MessageConsumer consumer = session.createConsumer(queue());
        Checks.reject(consumer, "a");
        awaitDepth(queue(), 0);
        operator().run("message", "move", "DLQ", "--to", unique("plain"), "--all", "--yes");
        expectOnly(consumer, "a");
    }

    @Test
    void aMessageWhoseAcknowledgementIsLostComesAgainMarkedAndIsNoDeadLetter() throws Throwable {
        Connection connection = connectWithFailover(wire);
        MessageConsumer consumer = connection.createSession().createConsumer(queue());
        send(queue(), "processed", "prefetched");
        ActiveMq.awaitPrefetched(consumer, 2);
        wire.loseRequests();
        expect(consumer, "processed");
        await("the acknowledgement is lost", () -> wire.bytesLost() > 0);
        interrupt(connection, wire::cut);
        Map<String, Boolean> redelivered = new HashMap<>();
        for (Message each : List.of(receive(consumer), receive(consumer))) {
            redelivered.put(label(each), each.getJMSRedelivered());
        }
        assertEquals(Map.of("processed", true, "prefetched", true), redelivered);
        awaitDepth(queue(), 0);
        expectNothing(deadLetters());
    }

    @Test
    void anIndividualConsumerStillOwesItsAcknowledgementsAfterAKill() throws Throwable {
        send(queue(), "unfinished");
        Connection connection = connectWithFailover(wire);
        Session session = connection.createSession(CLIENT.sessionMode(INDIVIDUAL_ACKNOWLEDGE));
        MessageConsumer consumer = session.createConsumer(queue());
        expect(consumer, "unfinished");
        interrupt(connection, this::crashAndRestart);
        assertTrue(expectOnly(consumer, "unfinished").getJMSRedelivered());
        session.close();
        expectOnly(consumer(queue()), "unfinished");
    }

    @Test
    void aListenerThatThrowsDuringAFailoverLosesNoMessageOfAnOrderingGroup() throws Throwable {
        Connection connection = connectWithFailover(wire);
        BlockingQueue<Message> heard = new LinkedBlockingQueue<>();
        CompletableFuture<Void> reconnected = new CompletableFuture<>();
        AtomicBoolean failed = new AtomicBoolean();
        connection.createSession().createConsumer(queue()).setMessageListener(message -> {
            heard.add(message);
            if (!failed.getAndSet(true)) {
                reconnected.join();
                throw new IllegalArgumentException("not this time");
            }
        });
        send(queue(), ordered("A1"), ordered("A2"));
        assertEquals("A1", label(next(heard)));
        wire.cut();
        reconnected.complete(null);
        assertEquals("A1", label(next(heard)));
        await("the group goes on", () -> label(next(heard)).equals("A2"));
    }

    @Test
    void anUnacknowledgedMessageComesAgainAfterAKill() throws Throwable {
        send(queue(), "a", "b");
        Connection connection = connectWithFailover(wire);
        MessageConsumer consumer = connection.createSession(CLIENT_ACKNOWLEDGE).createConsumer(queue());
        expect(consumer, "a");
        interrupt(connection, this::crashAndRestart);
        await("the client has them again", () -> contents(queue()).isEmpty());
        Message again = expect(consumer, "a");
        assertTrue(again.getJMSRedelivered());
        again.acknowledge();
        expect(consumer, "b").acknowledge();
        awaitDepth(queue(), 0);
    }

    @Test
    void temporaryQueuesAndSubscriptionsComeBack() throws Throwable {
        Connection connection = connectWithFailover(wire, "jms.clientID=" + unique("client"));
        Session session = connection.createSession();
        TemporaryQueue temporary = session.createTemporaryQueue();
        MessageConsumer replies = session.createConsumer(temporary);
        MessageConsumer durable = session.createDurableConsumer(topic(), "name");
        MessageConsumer passing = session.createConsumer(topic());
        Sender requests = sender(session, queue());
        for (Client answering : Client.values()) {
            Message request = requests.prepare(draft("question"));
            request.setJMSReplyTo(temporary);
            requests.producer().send(request);
            interrupt(connection, this::crashAndRestart);

            try (Connection responder = connect(answering.factory(broker().amqpPort(), false))) {
                Session its = responder.createSession();
                Message asked = expect(its.createConsumer(answering.queue(unique("plain"))), "question");
                sender(its, asked.getJMSReplyTo()).send("answer");
            }
            expectOnly(replies, "answer");
            send(topic(), "news");
            expectOnly(durable, "news");
            expectOnly(passing, "news");
        }
    }

    @Test
    void aPullThatWaitsOutlivesAKill() throws Throwable {
        Connection connection = connectWithFailover(wire, NO_PREFETCH);
        MessageConsumer puller = connection.createSession().createConsumer(queue());
        AtomicReference<Thread> receiver = new AtomicReference<>();
        Future<Message> waiting = inBackground(() -> {
            receiver.set(Thread.currentThread());
            return puller.receive();
        });
        // The client drops a pull that it is asked for while it has no socket.
        await("the pull is sent", () -> receiver.get() != null && Stream.of(receiver.get().getStackTrace())
                .anyMatch(frame -> frame.getMethodName().equals("dequeue")));
        interrupt(connection, this::crashAndRestart);
        send(queue(), "a");
        assertEquals("a", label(resultOf(waiting)));
    }

    @Test
    void aPullWhoseAnswerTheClientHidesIsAnsweredAgain() throws Throwable {
        send(queue(), "processed");
        Connection connection = connectWithFailover(wire, NO_PREFETCH);
        MessageConsumer puller = connection.createSession(CLIENT.sessionMode(INDIVIDUAL_ACKNOWLEDGE))
                .createConsumer(queue());
        Message processed = expect(puller, "processed");
        wire.loseRequests();
        processed.acknowledge();
        Future<Message> waiting = inBackground(puller::receive);
        interrupt(connection, wire::cut);
        assertEquals("processed", label(resultOf(waiting)));
    }
}
