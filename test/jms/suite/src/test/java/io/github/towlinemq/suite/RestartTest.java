package io.github.towlinemq.suite;

import static io.github.towlinemq.suite.Checks.await;
import static io.github.towlinemq.suite.Checks.deliveryCount;
import static io.github.towlinemq.suite.Checks.drain;
import static io.github.towlinemq.suite.Checks.expect;
import static io.github.towlinemq.suite.Checks.expectNothing;
import static io.github.towlinemq.suite.Checks.expectOnly;
import static io.github.towlinemq.suite.Checks.numbered;
import static io.github.towlinemq.suite.Client.QPID;
import static io.github.towlinemq.suite.Draft.draft;
import static jakarta.jms.Session.AUTO_ACKNOWLEDGE;
import static jakarta.jms.Session.CLIENT_ACKNOWLEDGE;
import static jakarta.jms.Session.SESSION_TRANSACTED;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import jakarta.jms.Connection;
import jakarta.jms.InvalidDestinationException;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import jakarta.jms.Topic;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** What outlives the broker's process. */
class RestartTest extends BrokerTest {
    @BeforeEach
    void startBroker() throws Exception {
        useOwnBroker();
    }

    @EverySize
    void confirmedMessagesAndSubscriptionsSurviveAKill() throws Exception {
        Topic group = CLIENT.topic(unique("topic") + "::billing");
        consumer(group).close();
        durable().close();
        send(queue(), draft("a"), draft("b"), draft("urgent").priority(9));
        send(topic(), draft("red1").with("colour", "red"), draft("blue1"));
        crashAndRestart();

        send(topic(), draft("red2").with("colour", "red"), draft("blue2"));
        expectOnly(consumer(queue()), "urgent", "a", "b");
        expectOnly(consumer(group), "red1", "blue1", "red2", "blue2");
        expectOnly(durable(), "red1", "red2");
    }

    @Test
    void aKillAmidPipelinedSendsLosesNothingConfirmedAndLeavesNoGap() throws Exception {
        String[] labels = numbered("m", 3000);
        List<Completion> sends = new ArrayList<>();
        for (String label : labels) {
            sends.add(sender(queue()).sendAsync(draft(label)));
        }
        sends.get(1000).confirmed();
        crashAndRestart();

        List<String> survivors = drain(consumer(queue()));
        assertEquals(List.of(labels).subList(0, survivors.size()), survivors);
        for (Completion lost : sends.subList(survivors.size(), sends.size())) {
            assertThrows(JMSException.class, lost::confirmed);
        }
    }

    @EverySize
    void aTransactionIsWholeOrAbsentAfterAKill() throws Exception {
        Topic group = CLIENT.topic(unique("topic") + "::billing");
        consumer(group).close();
        send(queue("in"), "first", "second");
        Session session = session(SESSION_TRANSACTED, "jms.forceSyncSend=true");
        MessageConsumer input = session.createConsumer(queue("in"));
        Sender anonymous = sender(session, null);
        for (String step : List.of("first", "second")) {
            session.commit();
            expect(input, step);
            anonymous.sendTo(queue("out"), draft(step));
            anonymous.sendTo(topic(), draft(step));
        }
        crashAndRestart();

        assertTrue(expectOnly(consumer(queue("in")), "second").getJMSRedelivered());
        expectOnly(consumer(queue("out")), "first");
        expectOnly(consumer(group), "first");
    }

    @Test
    void aKillMarksAMessageInFlightAsRedeliveredButNotAsFailed() throws Exception {
        Queue queue = queue("thrice");
        send(queue, "a");
        int count = 0;
        for (int kill = 0; kill < 4; kill++) {
            Message message = expect(consumer(queue, CLIENT_ACKNOWLEDGE), "a");
            assertEquals(kill > 0, message.getJMSRedelivered());
            assertTrue(deliveryCount(message) >= count, "the delivery count fell");
            count = deliveryCount(message);
            crashAndRestart();
        }
        expectNothing(deadLetters());
        assertTrue(deliveryCount(expect(consumer(queue), "a")) >= count, "the delivery count fell");
    }

    @EverySize
    void failureCountsAndDeadLettersSurviveKills() throws Exception {
        Queue queue = queue("thrice");
        send(queue, "poison");
        for (int attempt = 1; attempt <= 3; attempt++) {
            Session session = session(SESSION_TRANSACTED, NO_PREFETCH);
            MessageConsumer consumer = session.createConsumer(queue);
            assertTrue(deliveryCount(expect(consumer, "poison")) >= attempt);
            rollBackToBroker(session, consumer, queue);
            awaitStored();
            crashAndRestart();
        }
        expectNothing(consumer(queue));
        assertEquals("max-deliveries", expectOnly(deadLetters(), "poison").getStringProperty("TOWLINE_DEAD_REASON"));
    }

    @Test
    void retryTimesDelaysAndExpirySurviveAKill() throws Exception {
        Queue queue = queue("retry1h");
        send(queue, "failed");
        Session session = session(SESSION_TRANSACTED);
        expect(session.createConsumer(queue), "failed");
        session.rollback();
        session.close();
        send(queue, draft("distant").delay(3_600_000), draft("soon").delay(1000));
        send(queue("expiring"), draft("brief").timeToLive(1000));
        crashAndRestart();

        expectOnly(consumer(queue), "soon");
        await("the other two still wait", () -> operator().depth(queue.getQueueName()) == 2);
        expect(ownMessagesIn("expired"), "brief");
    }

    @Test
    @Only(with = QPID, needs = "shared subscriptions")
    void anUnsubscribeAndTheEndOfTemporaryThingsSurviveAKill() throws Exception {
        durable().close();
        Session session = session(AUTO_ACKNOWLEDGE);
        Queue temporary = session.createTemporaryQueue();
        session.createSharedConsumer(topic(), "passing");
        send(topic(), draft("a").with("colour", "red"));
        session.unsubscribe("name");
        crashAndRestart();

        assertThrows(InvalidDestinationException.class, () -> session(AUTO_ACKNOWLEDGE).unsubscribe("name"));
        assertThrows(InvalidDestinationException.class, () -> sender(temporary));
        expectNothing(session(AUTO_ACKNOWLEDGE).createSharedConsumer(topic(), "passing"));
    }

    @Test
    void aCleanStopKeepsAcknowledgementsAndAFailoverClientCarriesOn() throws Exception {
        Connection connection = connectWithFailover(wire(), NO_PREFETCH);
        Session session = connection.createSession(AUTO_ACKNOWLEDGE);
        Sender sender = sender(session, queue());
        MessageConsumer consumer = session.createConsumer(queue());
        sender.send("a");
        expect(consumer, "a");
        sender.send("b");
        assertEquals(0, broker().stop());
        broker().start();

        sender.send("c");
        expectOnly(consumer, "b", "c");
    }

    private MessageConsumer durable() throws JMSException {
        String selector = "colour = 'red'";
        return CLIENT == QPID ? session(AUTO_ACKNOWLEDGE).createSharedDurableConsumer(topic(), "name", selector)
                : connectAs("client").createSession().createDurableConsumer(topic(), "name", selector, false);
    }

    /** There is one journal, so a confirmed send proves that everything before it is stored too. */
    private void awaitStored() throws JMSException {
        send(queue("marker"), draft("marker").size(1));
    }
}
