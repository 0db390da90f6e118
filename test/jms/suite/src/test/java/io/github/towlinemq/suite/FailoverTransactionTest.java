package io.github.towlinemq.suite;

import static io.github.towlinemq.suite.Checks.await;
import static io.github.towlinemq.suite.Checks.expect;
import static io.github.towlinemq.suite.Checks.expectNothing;
import static io.github.towlinemq.suite.Checks.expectOnly;
import static io.github.towlinemq.suite.Checks.label;
import static io.github.towlinemq.suite.Checks.numbered;
import static jakarta.jms.Session.SESSION_TRANSACTED;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import jakarta.jms.Connection;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Session;
import jakarta.jms.TransactionRolledBackException;
import java.util.Random;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.activemq.ActiveMQConnection;
import org.apache.activemq.command.FlushCommand;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Local transactions that ActiveMQ's failover transport carries over to a new socket. */
class FailoverTransactionTest extends ActiveMqTest {
    private Wire wire;

    @BeforeEach
    void startBroker() throws Exception {
        useOwnBroker();
        wire = wire();
    }

    @ParameterizedTest
    @ValueSource(ints = {0, 6})
    void crashesNeverMakeATransactedConsumerDiscardAMessageUnseen(int maximum) throws Throwable {
        send(queue(), "a");
        Connection connection = connectWithFailover(wire, maximumRedeliveries(maximum));
        Session session = connection.createSession(SESSION_TRANSACTED);
        MessageConsumer consumer = session.createConsumer(queue());
        for (int crash = 0; crash < maximum + 3; crash++) {
            await("it is out", () -> contents(queue()).isEmpty());
            interrupt(connection, this::crashAndRestart);
        }
        expectOnly(consumer, "a");
        session.commit();
        awaitDepth(queue(), 0);
        expectNothing(deadLetters());
    }

    @Test
    void aTransactionThatOnlySentCommitsAfterAKill() throws Throwable {
        Connection connection = connectWithFailover(wire);
        Session session = connection.createSession(SESSION_TRANSACTED);
        Sender sender = sender(session, queue());
        sender.send("a", "b");
        interrupt(connection, this::crashAndRestart);
        sender.send("c");
        session.commit();
        expectOnly(consumer(queue()), "a", "b", "c");
    }

    @ParameterizedTest
    @ValueSource(strings = {"prefetchPolicy.all=1000", "prefetchPolicy.all=0", "transactedIndividualAck=true"})
    void aTransactedMoverLosesAndDoublesNothingAcrossKills(String option) throws Exception {
        Session session = connectWithFailover(wire, "jms." + option).createSession(SESSION_TRANSACTED);
        MessageConsumer input = session.createConsumer(queue("in"));
        Sender output = sender(session, queue("out"));
        String[] labels = numbered("m", 150);
        sender(queue("in")).pipeline(labels, Draft::draft);
        AtomicInteger moved = new AtomicInteger();
        Future<?> moving = inBackground(() -> {
            for (Message message = input.receive(); message != null; message = input.receive()) {
                moved.addAndGet(commits(output, label(message)) ? 1 : 0);
            }
            return null;
        });
        for (int kill = 0; kill < 4; kill++) {
            int before = moved.get();
            await("the mover goes on",
                    () -> moved.get() > before + 10 || moving.isDone() || operator().depth(unique("in")) == 0);
            crashAndRestart();
        }
        while (operator().depth(unique("in")) > 0) {
            long left = operator().depth(unique("in"));
            await("fewer than " + left + " are left", () -> left == 0 || operator().depth(unique("in")) < left);
        }
        assertFalse(moving.isDone(), moving::toString);
        assertEquals(Set.of(labels), Set.copyOf(contents(queue("out"))));
        assertEquals(labels.length, operator().depth(unique("out")));
        expectNothing(deadLetters());
    }

    @ParameterizedTest
    @ValueSource(strings = {"prefetchPolicy.all=1", "prefetchPolicy.all=20",
        "prefetchPolicy.all=20&jms.transactedIndividualAck=true",
        "prefetchPolicy.all=20&jms.nonBlockingRedelivery=true"})
    void aMoverOfBatchesThatRollsBackLosesAndDoublesNothingAcrossCuts(String option) throws Exception {
        String[] labels = numbered("m", 600);
        sender(queue("endless")).pipeline(labels, Draft::draft);
        Connection connection = connectWithFailover(wire, "jms." + option, maximumRedeliveries(-1),
                "jms.redeliveryPolicy.initialRedeliveryDelay=30", "jms.redeliveryPolicy.redeliveryDelay=30");
        Session session = connection.createSession(SESSION_TRANSACTED);
        MessageConsumer input = session.createConsumer(queue("endless"));
        Sender output = sender(session, queue("out"));
        keepWriting(connection);
        Random random = new Random(option.hashCode());
        for (int cut = 0; cut < 12; cut++) {
            // One cut may come while a rollback's messages wait in the client, and one at any point of a batch.
            for (int batch = 0; batch < 8; batch++) {
                moveBatch(input, output, batch != 3);
                if (batch == 3 && random.nextBoolean()) {
                    wire.cut();
                }
            }
            wire.cutAfter(random.nextInt(4000));
        }
        await("all are moved", () -> {
            int batches = 0;
            while (moveBatch(input, output, true)) {
                assertTrue(++batches < labels.length, "the mover makes no headway");
            }
            return operator().depth(unique("endless")) == 0;
        });
        expectNothing(deadLetters());
        assertEquals(Set.of(labels), Set.copyOf(contents(queue("out"))));
        assertEquals(labels.length, operator().depth(unique("out")));
    }

    @ParameterizedTest
    @ValueSource(strings = {"transactedIndividualAck", "nonBlockingRedelivery", "messagePrioritySupported"})
    void aMessageThatComesAgainInTheMiddleOfARollbackIsShownAgain(String option) throws Throwable {
        send(queue(), "a");
        Connection connection = connectWithFailover(wire, "jms." + option + "=true");
        Session session = connection.createSession(SESSION_TRANSACTED);
        MessageConsumer consumer = session.createConsumer(queue());
        expect(consumer, "a");
        operator().run("queue", "pause", unique("plain"));
        interrupt(connection, wire::cut);

        CompletableFuture<Void> held = wire.holdRequests();
        long before = wire.bytesToBroker();
        Future<?> committing = inBackground(() -> assertThrows(TransactionRolledBackException.class, session::commit));
        await("the client rolls back", () -> wire.bytesToBroker() > before);
        operator().run("queue", "resume", unique("plain"));
        ActiveMq.awaitPrefetched(consumer, 1);
        held.complete(null);
        resultOf(committing);

        expectOnly(consumer, "a");
        session.commit();
        awaitDepth(queue(), 0);
    }

    @Test
    void aTransactionThatHadReceivedRollsBackAfterAKill() throws Throwable {
        send(queue("in"), "a");
        Connection connection = connectWithFailover(wire);
        Session session = connection.createSession(SESSION_TRANSACTED);
        MessageConsumer input = session.createConsumer(queue("in"));
        Sender output = sender(session, queue("out"));
        expect(input, "a");
        output.send("undone");
        interrupt(connection, this::crashAndRestart);
        assertThrows(TransactionRolledBackException.class, session::commit);
        expect(input, "a");
        output.send("done");
        session.commit();
        expectOnly(consumer(queue("out")), "done");
        awaitDepth(queue("in"), 0);
    }

    /** The client overlooks a cut in the middle of its replay until it next writes, which a waiting call never does. */
    private static void keepWriting(Connection connection) {
        ActiveMQConnection writer = (ActiveMQConnection) connection;
        inBackground(() -> {
            while (!writer.isClosing() && !writer.isClosed()) {
                writer.getTransport().oneway(new FlushCommand());
                Thread.sleep(500);
            }
            return null;
        });
    }

    /** Moves up to four messages in a transaction, and reports whether there were any. */
    private static boolean moveBatch(MessageConsumer input, Sender output, boolean commit) throws JMSException {
        try {
            int count = 0;
            for (Message message = input.receive(200); message != null; message = input.receive(200)) {
                output.send(label(message));
                if (++count == 4) {
                    break;
                }
            }
            if (commit) {
                output.session().commit();
            } else {
                output.session().rollback();
            }
            return count > 0;
        } catch (jakarta.jms.IllegalStateException markedForRollback) {
            output.session().rollback();
            return true;
        } catch (TransactionRolledBackException inDoubt) {
            return true;
        }
    }

    /** Sends and commits. The client also reports a rollback for a commit whose response was lost. */
    private static boolean commits(Sender output, String label) throws JMSException {
        try {
            output.send(label);
            output.session().commit();
            return true;
        } catch (jakarta.jms.IllegalStateException markedForRollback) {
            output.session().rollback();
            return false;
        } catch (TransactionRolledBackException inDoubt) {
            return false;
        }
    }
}
