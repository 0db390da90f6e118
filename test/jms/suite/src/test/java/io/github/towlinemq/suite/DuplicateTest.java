package io.github.towlinemq.suite;

import static io.github.towlinemq.suite.Checks.assertRefused;
import static io.github.towlinemq.suite.Checks.await;
import static io.github.towlinemq.suite.Checks.expect;
import static io.github.towlinemq.suite.Checks.expectNothing;
import static io.github.towlinemq.suite.Checks.expectOnly;
import static io.github.towlinemq.suite.Checks.numbered;
import static io.github.towlinemq.suite.Draft.draft;
import static jakarta.jms.Session.AUTO_ACKNOWLEDGE;
import static jakarta.jms.Session.CLIENT_ACKNOWLEDGE;
import static jakarta.jms.Session.SESSION_TRANSACTED;
import static org.junit.jupiter.api.Assertions.assertThrows;

import jakarta.jms.JMSException;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import java.util.List;
import org.junit.jupiter.api.Test;

/** Duplicate keys. */
class DuplicateTest extends BrokerTest {
    @EverySize
    void aRepeatIsConfirmedAndDroppedEvenOnceTheFirstIsConsumed() throws Exception {
        send(queue(), keyed("first", "key"), keyed("repeat", "key"), keyed("other", "other key"));
        MessageConsumer consumer = consumer(queue());
        expectOnly(consumer, "first", "other");
        send(queue(), keyed("late repeat", "key"));
        expectNothing(consumer);
    }

    @Test
    void eachDestinationHasItsOwnKeys() throws Exception {
        MessageConsumer subscriber = consumer(topic());
        send(queue("one"), keyed("a", "key"));
        send(queue("two"), keyed("b", "key"));
        send(topic(), keyed("c", "key"), keyed("repeat", "key"));
        expectOnly(consumer(queue("one")), "a");
        expectOnly(consumer(queue("two")), "b");
        expectOnly(subscriber, "c");
    }

    @Test
    void pipelinedRepeatsAreDropped() throws Exception {
        sender(queue()).pipeline(numbered("m", 100), label -> keyed(label, "key"));
        expectOnly(consumer(queue()), "m1");
    }

    @Test
    void aKeyIsForgottenOnceItLeavesTheWindow() throws Exception {
        Queue queue = queue("shortmemory");
        send(queue, keyed("a", "1"), keyed("b", "2"), keyed("c", "3"), keyed("inside", "1"));
        send(queue, keyed("d", "4"), keyed("e", "5"), keyed("f", "6"), keyed("outside", "1"));
        expectOnly(consumer(queue), "a", "b", "c", "d", "e", "f", "outside");
    }

    @Test
    void onlyACommittedSendUsesUpItsKey() throws Exception {
        Session session = session(SESSION_TRANSACTED);
        Sender sender = sender(session, queue());
        sender.send(keyed("undone", "key"));
        session.rollback();
        sender.send(keyed("done", "key"));
        session.commit();
        send(queue(), keyed("repeat", "key"));
        expectOnly(consumer(queue()), "done");
    }

    @Test
    void aRefusedSendDoesNotUseUpItsKey() throws Exception {
        send(queue("reject"), "a", "b");
        assertRefused(() -> send(queue("reject"), keyed("c", "key")));
        MessageConsumer consumer = consumer(queue("reject"));
        expectOnly(consumer, "a", "b");
        await("the queue has room", () -> operator().depth(unique("reject")) == 0);
        send(queue("reject"), keyed("c", "key"));
        expect(consumer, "c");
    }

    @Test
    void deadLettersWithOneKeyAreAllKept() throws Exception {
        for (String origin : List.of("one", "two")) {
            send(queue(origin), keyed(origin, "key"));
            Checks.reject(consumer(queue(origin), CLIENT_ACKNOWLEDGE), origin);
        }
        expectOnly(deadLetters(), "one", "two");
    }

    @Test
    void aResendAfterALostConfirmationAndACrashLeavesOneCopy() throws Exception {
        useOwnBroker();
        Wire wire = wire();
        Sender sender = sender(connect(wire).createSession(AUTO_ACKNOWLEDGE), queue());
        sender.send("before");
        wire.loseReplies();
        Completion lost = sender.sendAsync(keyed("once", "key"));
        await("the message is stored", () -> contents(queue()).contains("once"));
        crashAndRestart();
        assertThrows(JMSException.class, lost::confirmed);

        send(queue(), keyed("once", "key"));
        expectOnly(consumer(queue()), "before", "once");
    }

    private static Draft keyed(String label, String key) {
        return draft(label).with(Draft.DUPLICATE_KEY, key);
    }
}
