package io.github.towlinemq.suite;

import static io.github.towlinemq.suite.Checks.assertMentions;
import static io.github.towlinemq.suite.Checks.assertRefused;
import static io.github.towlinemq.suite.Checks.await;
import static io.github.towlinemq.suite.Checks.deliveryCount;
import static io.github.towlinemq.suite.Checks.expect;
import static io.github.towlinemq.suite.Checks.expectNothing;
import static io.github.towlinemq.suite.Checks.expectOnly;
import static io.github.towlinemq.suite.Checks.numbered;
import static io.github.towlinemq.suite.Checks.settle;
import static io.github.towlinemq.suite.Client.QPID;
import static io.github.towlinemq.suite.Draft.draft;
import static io.github.towlinemq.suite.Draft.ordered;
import static jakarta.jms.Session.AUTO_ACKNOWLEDGE;
import static jakarta.jms.Session.CLIENT_ACKNOWLEDGE;
import static jakarta.jms.Session.SESSION_TRANSACTED;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import java.util.List;
import org.apache.qpid.jms.message.JmsMessageSupport;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Ordering groups, through the property that any client can set. */
class OrderingTest extends BrokerTest {
    @EverySize
    void priorityAndPersistenceDoNotChangeTheOrder() throws Exception {
        send(queue(), ordered("A1").priority(0), ordered("A2").nonPersistent(), ordered("A3").priority(9));
        expectOnly(consumer(queue()), "A1", "A2", "A3");
    }

    @Test
    void aTransactionsSendsTakeTheirPlacesAtCommit() throws Exception {
        Session session = session(SESSION_TRANSACTED, "jms.forceSyncSend=true");
        sender(session, queue()).send(ordered("A2"), ordered("A3"));
        send(queue(), ordered("A1"));
        session.commit();
        send(queue(), ordered("A4"));
        expectOnly(consumer(queue()), "A1", "A2", "A3", "A4");
    }

    @Test
    void aHeadThatIsNotDueOrNotSelectedHoldsBackOnlyItsGroup() throws Exception {
        MessageConsumer red = selecting(queue(), "colour = 'red'");
        long start = System.currentTimeMillis();
        send(queue(), ordered("A1").with("colour", "blue").delay(1000), ordered("A2").with("colour", "red").priority(9),
                ordered("B1").with("colour", "red"), draft("clock").with("colour", "red").delay(1000));
        expectOnly(red, "B1", "clock");
        assertTrue(System.currentTimeMillis() - start >= 1000);
        expect(selecting(queue(), "colour = 'blue'"), "A1");
        expectOnly(red, "A2");
    }

    @Test
    void whatASubscriptionExcludesDoesNotHoldItUp() throws Exception {
        MessageConsumer red = selecting(topic(), "colour = 'red'");
        MessageConsumer all = consumer(topic());
        send(topic(), ordered("A1").with("colour", "blue").delay(3_600_000), ordered("A2").with("colour", "red"));
        expectOnly(red, "A2");
        expectNothing(all);
    }

    @EverySize
    void eachSubscriptionAdvancesOnItsOwn() throws Exception {
        MessageConsumer slow = consumer(topic(), CLIENT_ACKNOWLEDGE);
        MessageConsumer quick = consumer(topic());
        send(topic(), ordered("A1"), ordered("A2"), ordered("A3"));
        Message held = expect(slow, "A1");
        expectOnly(quick, "A1", "A2", "A3");
        expectNothing(slow);
        held.acknowledge();
        expectOnly(slow, "A2");
    }

    @EverySize
    void theNextMessageWaitsForTheAcknowledgementAndMayGoToAnyConsumer() throws Exception {
        send(queue(), ordered("A1"), ordered("A2"), ordered("B1"));
        Message head = expect(consumer(queue(), CLIENT_ACKNOWLEDGE, NO_PREFETCH), "A1");
        MessageConsumer other = consumer(queue());
        expectOnly(other, "B1");
        head.acknowledge();
        expectOnly(other, "A2");
    }

    @EverySize
    void theNextMessageWaitsForTheCommitAndARollbackBringsTheSameOne() throws Exception {
        send(queue(), ordered("A1"), ordered("A2"));
        Session session = session(SESSION_TRANSACTED);
        MessageConsumer consumer = session.createConsumer(queue());
        expectOnly(consumer, "A1");
        session.rollback();
        expectOnly(consumer, "A1");
        session.commit();
        expectOnly(consumer, "A2");
    }

    @EverySize
    void aLostConsumersMessageComesAgainFirst() throws Exception {
        send(queue(), ordered("A1"), ordered("A2"));
        Wire wire = wire();
        expect(connect(wire).createSession(CLIENT_ACKNOWLEDGE).createConsumer(queue()), "A1");
        MessageConsumer heir = consumer(queue());
        wire.cut();
        expectOnly(heir, "A1", "A2");
    }

    @Test
    @Only(with = QPID, needs = "AMQP's outcomes")
    void aReleasedMessageReturnsAtOnceAndAFailedOneHoldsItsGroupThroughTheDelay() throws Exception {
        send(queue("retry1h"), ordered("A1"), ordered("A2"));
        MessageConsumer consumer = consumer(queue("retry1h"), CLIENT_ACKNOWLEDGE);
        settle(expect(consumer, "A1"), JmsMessageSupport.RELEASED);
        settle(expect(consumer, "A1"), JmsMessageSupport.MODIFIED_FAILED);
        send(queue("retry1h"), ordered("B1"));
        expectOnly(consumer, "B1");
    }

    @Test
    void expiryFinishesAMessageAtTheHeadOrBehindIt() throws Exception {
        send(queue("expiring"), ordered("A1").timeToLive(100), ordered("A2"), ordered("A3").timeToLive(100),
                ordered("A4"));
        expect(ownMessagesIn("expired"), "A1", "A3");
        expectOnly(consumer(queue("expiring"), AUTO_ACKNOWLEDGE, NO_LOCAL_EXPIRY), "A2", "A4");
    }

    @Test
    @Only(with = QPID, needs = "a client that leaves redelivery to the broker")
    void aWindowLetsOneTransactionTakeSeveralAndARollbackReturnsThemInOrder() throws Exception {
        Queue queue = queue("window");
        sender(queue).pipeline(numbered("A", 5), Draft::ordered);
        Session session = session(SESSION_TRANSACTED);
        MessageConsumer consumer = session.createConsumer(queue);
        expect(consumer, "A1");
        MessageConsumer other = consumer(queue, AUTO_ACKNOWLEDGE, NO_PREFETCH);
        expectNothing(other);
        expectOnly(consumer, "A2", "A3");
        expectNothing(other);
        session.rollback();
        expectOnly(consumer, "A1", "A2", "A3");
        session.commit();
        expectOnly(consumer, "A4", "A5");
    }

    @Test
    void aWindowGivesNothingExtraOutsideATransaction() throws Exception {
        send(queue("window"), ordered("A1"), ordered("A2"));
        expectOnly(consumer(queue("window"), CLIENT_ACKNOWLEDGE), "A1");
    }

    @Test
    void aRetryDelayHoldsOneGroupAndSurvivesAKill() throws Exception {
        useOwnBroker();
        Queue queue = queue("retry2s");
        send(queue, ordered("A1"), ordered("A2"), ordered("A3"));
        Session session = session(SESSION_TRANSACTED);
        MessageConsumer consumer = session.createConsumer(queue);
        expect(consumer, "A1");
        send(queue, ordered("B1"), ordered("B2"), ordered("B3"));
        consumer = rollBackToBroker(session, consumer, queue);
        commitEach(session, consumer, "B1", "B2", "B3");
        assertEquals(2, deliveryCount(expect(consumer, "A1")));
        long failedAt = System.currentTimeMillis();
        rollBackToBroker(session, consumer, queue);
        send(queue("marker"), "stored after the rollback");
        crashAndRestart();

        session = session(SESSION_TRANSACTED);
        consumer = session.createConsumer(queue);
        assertTrue(deliveryCount(expect(consumer, "A1")) >= 3);
        assertTrue(System.currentTimeMillis() - failedAt >= 2000, "the retry delay was cut short");
        session.commit();
        commitEach(session, consumer, "A2", "A3");
        expectNothing(consumer);
    }

    @EverySize
    void byDefaultAPoisonedHeadIsDeadLetteredAndTheGroupGoesOn() throws Exception {
        poisonSecond(queue("thrice"));
        expectOnly(consumer(queue("thrice")), "A3", "A4");
        expectOnly(deadLetters(), "A2");
    }

    @ParameterizedTest
    @CsvSource({"retry, A2 A3 A4", "skip, A3 A4"})
    void aHeldGroupWaitsAcrossAKillForTheOperator(String action, String rest) throws Exception {
        useOwnBroker();
        Queue queue = queue("hold");
        poisonSecond(queue);
        send(queue, ordered("B1"));
        crashAndRestart();

        MessageConsumer consumer = consumer(queue);
        send(queue, ordered("B2"));
        expectOnly(consumer, "B1", "B2");
        expectNothing(deadLetters());
        operator().resolve(queue, "A", action);
        expectOnly(consumer, rest.split(" "));
    }

    @Test
    void aDestinationsGroupAppliesToMessagesWithoutOne() throws Exception {
        send(queue("sequenced"), draft("a"), draft("b").priority(9), ordered("B1"));
        MessageConsumer consumer = consumer(queue("sequenced"), CLIENT_ACKNOWLEDGE);
        expectOnly(consumer, "a", "B1").acknowledge();
        expectOnly(consumer, "b");
    }

    @Test
    void pipelinedSendsDoNotPassARefusedOne() throws Exception {
        Queue queue = queue("bytes");
        Sender sender = sender(queue);
        Completion first = sender.sendAsync(ordered("A1").size(6000));
        Completion tooBig = sender.sendAsync(ordered("A2").size(6000));
        Completion behind = sender.sendAsync(ordered("A3"));
        Completion unrelated = sender.sendAsync(ordered("B1"));
        first.confirmed();
        assertRefused(tooBig::confirmed, "max_bytes");
        assertRefused(behind::confirmed, "ordering group");
        unrelated.confirmed();

        MessageConsumer consumer = consumer(queue);
        expectOnly(consumer, "A1", "B1");
        await("the queue has room", () -> operator().depth(queue.getQueueName()) == 0);
        sender(session(AUTO_ACKNOWLEDGE), queue).send(ordered("A2").size(6000), ordered("A3"));
        expectOnly(consumer, "A2", "A3");
    }

    @EverySize
    void sendingARefusedMessageAgainReopensItsGroup() throws Exception {
        Queue queue = queue("reject");
        send(queue, ordered("A1"), ordered("A2"));
        Sender sender = sender(queue);
        Message refused = sender.prepare(ordered("A3"));
        assertRefused(() -> sender.producer().send(refused), "max_messages");
        MessageConsumer consumer = consumer(queue);
        expectOnly(consumer, "A1", "A2");
        await("the queue has room", () -> operator().depth(queue.getQueueName()) == 0);

        assertRefused(() -> sender.send(ordered("A4")), "ordering group");
        sender.producer().send(refused);
        sender.send(ordered("A4"));
        expectOnly(consumer, "A3", "A4");
    }

    @EverySize
    void aMessageInBothKindsOfGroupObeysBoth() throws Exception {
        MessageConsumer owner = consumer(queue(), CLIENT_ACKNOWLEDGE, NO_PREFETCH);
        send(queue(), ordered("A1").with("JMSXGroupID", "G"), ordered("A2").with("JMSXGroupID", "G"));
        Message head = expectOnly(owner, "A1");
        MessageConsumer other = consumer(queue());
        head.acknowledge();
        send(queue(), "marker");
        expectOnly(other, "marker");
        expectOnly(owner, "A2");
    }

    @Test
    void aGroupThatIsNotAStringOrTooLongIsRefusedWithTheReason() throws Exception {
        assertRefused(() -> send(queue(), draft("number").with(Draft.ORDERING_GROUP, 7)), "string");
        assertRefused(() -> send(queue(), draft("long").with(Draft.ORDERING_GROUP, "x".repeat(257))), "256");
        send(queue(), draft("longest").with(Draft.ORDERING_GROUP, "x".repeat(256)));
        expectOnly(consumer(queue()), "longest");
    }

    @Test
    @Only(with = QPID, needs = "AMQP's pre-settled transfers")
    void aPresettledConsumerIsDetachedRatherThanGivenAnOrderedMessageButABrowserSeesAll() throws Exception {
        MessageConsumer presettled = consumer(queue(), AUTO_ACKNOWLEDGE, "jms.presettlePolicy.presettleConsumers=true");
        send(queue(), ordered("A1"), ordered("A2"));
        assertThrows(JMSException.class, () -> presettled.receive(Checks.PATIENCE_MILLIS));
        assertMentions(assertThrows(JMSException.class, presettled::receiveNoWait).getCause(), "ordering");
        assertEquals(List.of("A1", "A2"), contents(queue()));
        expectOnly(consumer(queue()), "A1", "A2");
    }

    /** Sends A1 to A4, commits A1, and rolls A2 back until it has had its three deliveries. */
    private void poisonSecond(Queue queue) throws Exception {
        sender(queue).pipeline(numbered("A", 4), Draft::ordered);
        try (Session session = session(SESSION_TRANSACTED)) {
            MessageConsumer consumer = session.createConsumer(queue);
            commitEach(session, consumer, "A1");
            for (int attempt = 0; attempt < 3; attempt++) {
                expect(consumer, "A2");
                consumer = rollBackToBroker(session, consumer, queue);
            }
        }
    }

    private static void commitEach(Session session, MessageConsumer consumer, String... labels) throws JMSException {
        for (String label : labels) {
            expect(consumer, label);
            session.commit();
        }
    }
}
