package io.github.towlinemq.suite;

import static io.github.towlinemq.suite.Checks.assertMentions;
import static io.github.towlinemq.suite.Checks.assertRefused;
import static io.github.towlinemq.suite.Checks.await;
import static io.github.towlinemq.suite.Checks.expect;
import static io.github.towlinemq.suite.Checks.expectOnly;
import static io.github.towlinemq.suite.Checks.numbered;
import static io.github.towlinemq.suite.Draft.draft;
import static jakarta.jms.Session.AUTO_ACKNOWLEDGE;
import static jakarta.jms.Session.SESSION_TRANSACTED;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.junit.jupiter.api.Assertions.fail;

import jakarta.jms.Connection;
import jakarta.jms.JMSException;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Queue;
import jakarta.jms.ResourceAllocationException;
import jakarta.jms.Session;
import jakarta.jms.TransactionRolledBackException;
import java.util.List;
import java.util.concurrent.FutureTask;
import org.junit.jupiter.api.Test;

/** Full destinations, a full disk, short memory and oversized messages. */
class LimitTest extends BrokerTest {
    private static final int MIB = 1 << 20;

    @EverySize
    void aFullQueueRejectsUntilItHasRoom() throws Exception {
        Queue queue = queue("reject");
        send(queue, "a", "b");
        assertMentions(assertThrows(ResourceAllocationException.class, () -> send(queue, "refused")), "max_messages");
        consumeOne(queue, "a");
        send(queue, "c");
        expectOnly(consumer(queue), "b", "c");
    }

    @Test
    void pipelinedSendsDoNotOvershootALimit() throws Exception {
        Queue queue = queue("reject");
        assertThrows(ResourceAllocationException.class, () -> sender(queue).pipeline(numbered("m", 50), Draft::draft));
        sender(queue).producer().close();
        assertEquals(List.of("m1", "m2"), contents(queue));
    }

    @Test
    void aLimitOnBytesRejectsWhatDoesNotFit() throws Exception {
        Queue queue = queue("bytes");
        send(queue, draft("a").size(6000));
        assertRefused(() -> send(queue, draft("refused").size(6000)), "max_bytes");
        send(queue, "small");
        expectOnly(consumer(queue), "a", "small");
    }

    @EverySize
    void aFullQueueCanDropItsOldest() throws Exception {
        send(queue("dropoldest"), "a", "b", "c", "d");
        expectOnly(consumer(queue("dropoldest")), "c", "d");
    }

    @EverySize
    void aFullQueueCanBlockItsSenderAndNoOther() throws Exception {
        Queue queue = queue("block");
        Connection connection = connect();
        Sender blocked = sender(connection.createSession(AUTO_ACKNOWLEDGE), queue);
        blocked.send("a", "b");
        FutureTask<Void> third = new FutureTask<>(() -> {
            blocked.send("c");
            return null;
        });
        Thread thread = new Thread(third);
        thread.start();
        await("the send is under way", () -> thread.getState() != Thread.State.RUNNABLE);
        sender(connection.createSession(AUTO_ACKNOWLEDGE), queue()).send("elsewhere");
        assertEquals(List.of("a", "b"), contents(queue));
        assertFalse(third.isDone());

        expect(connection.createSession(AUTO_ACKNOWLEDGE).createConsumer(queue), "a", "b", "c");
        third.get();
    }

    @Test
    void atTheDiskLimitSendsFailNamingTheDiskWhileConsumersFreeSpace() throws Exception {
        useOwnBroker("disk = \"128MiB\"");
        int stored = fillDisk();
        assertDiskRefusesEveryKindOfSend();
        crashAndRestart();
        assertDiskRefusesEveryKindOfSend();

        Session session = session(AUTO_ACKNOWLEDGE);
        Sender sender = sender(session, queue());
        assertRefused(() -> sender.send(filler("refused")), "disk");
        MessageConsumer consumer = session.createConsumer(queue());
        expectOnly(consumer, numbered("m", stored));
        await("sending resumes", () -> {
            sender.send(filler("resumed"));
            return true;
        });
        expectOnly(consumer, "resumed");
    }

    @Test
    void aNonPersistentBacklogLargerThanMemoryIsKept() throws Exception {
        useOwnBroker("memory = \"32MiB\"");
        String[] labels = numbered("m", 1024);
        sender(queue()).pipeline(labels, label -> draft(label).nonPersistent().size(64 * 1024));
        expectOnly(consumer(queue()), labels);
    }

    @Test
    void anOversizedMessageIsRefusedNamingTheLimitAndTheConnectionLives() throws Exception {
        useOwnBroker("max_message_size = \"2MiB\"");
        Session session = session(AUTO_ACKNOWLEDGE);
        assertRefused(() -> sender(session, queue()).send(draft("oversized").size(8 * MIB)), "max_message_size");
        sender(session, queue()).send(draft("fitting").size(MIB));
        expectOnly(session.createConsumer(queue()), "fitting");
    }

    @EverySize
    void oversizedHeadersAreRefusedNamingTheLimitAndTheConnectionLives() throws Exception {
        Session session = session(AUTO_ACKNOWLEDGE);
        Draft oversized = draft("oversized").with("padding", "x".repeat(300 * 1024));
        assertRefused(() -> sender(session, queue()).send(oversized), "max_header_size");
        sender(session, queue()).send(draft("fitting").with("padding", "x".repeat(200 * 1024)));
        expectOnly(session.createConsumer(queue()), "fitting");
    }

    @Test
    void anOverlongDestinationNameIsRefusedNamingTheLimit() {
        assertRefused(() -> sender(queue("x".repeat(1024))), "1024");
    }

    private static Draft filler(String label) {
        return draft(label).size(64 * 1024);
    }

    /** Sends until the broker refuses, and returns how many it took. */
    private int fillDisk() throws JMSException {
        for (int stored = 0; stored < 4096; stored++) {
            try {
                send(queue(), filler("m" + (stored + 1)));
            } catch (ResourceAllocationException full) {
                assertTrue(stored > 0, "an empty broker is full");
                return stored;
            }
        }
        return fail("the broker took twice its disk limit");
    }

    private void assertDiskRefusesEveryKindOfSend() throws JMSException {
        assertRefused(() -> send(queue(), filler("named")), "disk");
        assertRefused(() -> send(queue(), draft("large").size(4 * MIB)), "disk");
        assertRefused(() -> sender(session(AUTO_ACKNOWLEDGE), null).sendTo(queue(), filler("anonymous")), "disk");
        Session transacted = session(SESSION_TRANSACTED);
        sender(transacted, queue()).send(filler("transacted"));
        assertMentions(assertThrows(TransactionRolledBackException.class, transacted::commit), "disk");
    }

    /** Consumes in a transaction, whose commit proves that the message has left. */
    private void consumeOne(Queue queue, String label) throws JMSException {
        try (Session session = session(SESSION_TRANSACTED, NO_PREFETCH)) {
            expect(session.createConsumer(queue), label);
            session.commit();
        }
    }
}
