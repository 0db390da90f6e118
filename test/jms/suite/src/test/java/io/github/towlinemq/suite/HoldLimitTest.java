package io.github.towlinemq.suite;

import static io.github.towlinemq.suite.Checks.assertMentions;
import static io.github.towlinemq.suite.Checks.await;
import static io.github.towlinemq.suite.Checks.expect;
import static io.github.towlinemq.suite.Checks.expectNothing;
import static io.github.towlinemq.suite.Checks.numbered;
import static io.github.towlinemq.suite.Client.ACTIVEMQ;
import static io.github.towlinemq.suite.Client.QPID;
import static jakarta.jms.Session.CLIENT_ACKNOWLEDGE;
import static jakarta.jms.Session.SESSION_TRANSACTED;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import jakarta.jms.Connection;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Session;
import jakarta.jms.TransactionRolledBackException;
import java.util.concurrent.BlockingQueue;
import org.junit.jupiter.api.Test;

/** Consumers that hang with their connection alive. The limit is two seconds. */
class HoldLimitTest extends BrokerTest {
    @Test
    void aHungConsumerLosesItsMessageAndItsLateCommitFails() throws Exception {
        send(queue("holdlimit"), "a");
        Session hung = connect().createSession(SESSION_TRANSACTED);
        expect(hung.createConsumer(queue("holdlimit")), "a");
        sender(hung, queue("out")).send("undone");

        assertTrue(expect(consumer(queue("holdlimit")), "a").getJMSRedelivered());
        assertThrows(TransactionRolledBackException.class, hung::commit);
        expectNothing(consumer(queue("out")));
    }

    @Test
    void aHungConsumerIsToldWhyWhileOneWithoutALimitKeepsItsMessage() throws Exception {
        send(queue(), "kept");
        send(queue("holdlimit"), "taken away");
        Message kept = expect(consumer(queue(), CLIENT_ACKNOWLEDGE), "kept");
        Connection connection = connect();
        BlockingQueue<JMSException> failures = ActiveMqTest.failuresOf(connection);
        MessageConsumer hung = connection.createSession(CLIENT_ACKNOWLEDGE).createConsumer(queue("holdlimit"));
        expect(hung, "taken away");
        MessageConsumer standby = consumer(queue());

        expect(consumer(queue("holdlimit")), "taken away");
        // ActiveMQ's client has the reason only in its listener.
        Throwable reason = CLIENT == ACTIVEMQ ? ActiveMqTest.next(failures) : null;
        JMSException closed = assertThrows(JMSException.class, () -> hung.receive(Checks.PATIENCE_MILLIS));
        assertMentions(CLIENT == QPID ? closed.getCause() : reason, "hold_limit");
        expectNothing(standby);
        kept.acknowledge();
        await("the kept message is finished", () -> operator().depth(unique("plain")) == 0);
    }

    @Test
    void aSlowConsumerWithAFullPrefetchIsNotHungAndNorIsAnIdleOne() throws Exception {
        MessageConsumer idle = consumer(queue("holdlimit.idle"));
        String[] labels = numbered("m", 12);
        send(queue("holdlimit"), labels);
        MessageConsumer slow = consumer(queue("holdlimit"));
        for (String expected : labels) {
            assertFalse(expect(slow, expected).getJMSRedelivered());
            // The slow work itself. All of it together outlasts the limit.
            Thread.sleep(250);
        }
        expectNothing(slow);
        send(queue("holdlimit.idle"), "a");
        expect(idle, "a");
    }
}
