package io.github.towlinemq.suite;

import static io.github.towlinemq.suite.Checks.await;
import static io.github.towlinemq.suite.Checks.expect;
import static io.github.towlinemq.suite.Checks.expectNothing;
import static io.github.towlinemq.suite.Checks.expectOnly;
import static io.github.towlinemq.suite.Checks.settle;
import static io.github.towlinemq.suite.Client.QPID;
import static io.github.towlinemq.suite.Draft.draft;
import static jakarta.jms.Session.AUTO_ACKNOWLEDGE;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Queue;
import org.apache.qpid.jms.message.JmsMessage;
import org.apache.qpid.jms.message.JmsMessageSupport;
import org.apache.qpid.jms.provider.amqp.message.AmqpJmsMessageFacade;
import org.junit.jupiter.api.Test;

/** Priority, time to live and delivery delay. */
class SchedulingTest extends BrokerTest {
    private static final long DELAY_MILLIS = 500;
    private static final long HOUR_MILLIS = 3_600_000;

    @EverySize
    void higherPrioritiesGoFirstAndEqualOnesKeepTheirOrder() throws Exception {
        send(queue(), draft("low").priority(0), draft("usual1"), draft("high1").priority(9), draft("usual2"),
                draft("high2").priority(9));
        expectOnly(consumer(queue()), "high1", "high2", "usual1", "usual2", "low");
    }

    @EverySize
    void aMessageThatNobodyConsumesExpiresToTheExpiryQueue() throws Exception {
        Queue queue = queue("expiring");
        send(queue, draft("lasting").timeToLive(HOUR_MILLIS), draft("brief").timeToLive(200));
        Message expired = expectOnly(ownMessagesIn("expired"), "brief");
        assertEquals("expired", expired.getStringProperty("TOWLINE_DEAD_REASON"));
        assertEquals(queue.getQueueName(), expired.getStringProperty("_AMQ_ORIG_QUEUE"));
        assertEquals(0, expired.getJMSExpiration());
        expectOnly(consumer(queue, AUTO_ACKNOWLEDGE, NO_LOCAL_EXPIRY), "lasting");
    }

    @Test
    void withoutAnExpiryQueueAnExpiredMessageIsDroppedAndCounted() throws Exception {
        send(queue(), draft("brief").timeToLive(100), draft("lasting"));
        await("the message expires", () -> operator().removed(queue().getQueueName(), "expired") == 1);
        expectOnly(consumer(queue(), AUTO_ACKNOWLEDGE, NO_LOCAL_EXPIRY), "lasting");
        expectNothing(deadLetters());
    }

    @Test
    @Only(with = QPID, needs = "AMQP's time to live, apart from the expiration")
    void aClientDoesNotDropAMessageByTheExpirationOfASlowClock() throws Exception {
        long start = System.currentTimeMillis();
        // The property sets the ttl alone, so the expiration has passed by the delivery.
        send(queue(), draft("late").timeToLive(1).with("JMS_AMQP_TTL", HOUR_MILLIS).delay(50));
        assertTrue(expect(consumer(queue()), "late").getJMSExpiration() >= start + HOUR_MILLIS);
    }

    @Test
    void theExpirationArrivesAsItWasSent() throws Exception {
        Message sent = sender(queue()).prepare(draft("m"));
        sender(queue()).producer().send(sent, Message.DEFAULT_DELIVERY_MODE, Message.DEFAULT_PRIORITY, HOUR_MILLIS);
        assertEquals(sent.getJMSExpiration(), expect(consumer(queue()), "m").getJMSExpiration());
    }

    @Test
    void aMessageExpiresInAnIdleSubscription() throws Exception {
        String subscription = unique("expiring") + "::idle";
        consumer(CLIENT.topic(subscription)).close();
        send(topic("expiring"), draft("brief").timeToLive(100));
        assertEquals(subscription, expect(ownMessagesIn("expired"), "brief").getStringProperty("_AMQ_ORIG_QUEUE"));
    }

    @Test
    void aMessageInFlightExpiresOnlyOnceItIsReturned() throws Exception {
        Queue queue = queue("expiring");
        MessageConsumer expired = ownMessagesIn("expired");
        MessageConsumer consumer = consumer(queue, INDIVIDUAL_ACKNOWLEDGE, NO_LOCAL_EXPIRY);
        send(queue, draft("finished").timeToLive(2000), draft("returned").timeToLive(2000));
        Message finished = expect(consumer, "finished");
        Message returned = expect(consumer, "returned");
        send(queue("expiring.clock"), draft("later").timeToLive(2000));
        expectOnly(expired, "later");

        finished.acknowledge();
        if (CLIENT == QPID) {
            settle(returned, JmsMessageSupport.RELEASED);
        } else {
            consumer.close();
            consumer = consumer(queue, AUTO_ACKNOWLEDGE, NO_LOCAL_EXPIRY);
        }
        expectOnly(expired, "returned");
        expectNothing(consumer);
    }

    @EverySize
    void aDelayedMessageComesNoEarlierAndHoldsUpNoOther() throws Exception {
        MessageConsumer consumer = consumer(queue());
        long start = System.currentTimeMillis();
        send(queue(), draft("distant").delay(HOUR_MILLIS), draft("prompt"), draft("delayed").delay(DELAY_MILLIS));
        expect(consumer, "prompt", "delayed");
        assertDelayedSince(start);
        expectNothing(consumer);
    }

    @Test
    void aDelayedPublishReachesOnlyTheSubscriptionsOfItsSendingTime() throws Exception {
        MessageConsumer early = consumer(topic());
        long start = System.currentTimeMillis();
        send(topic(), draft("delayed").delay(DELAY_MILLIS));
        MessageConsumer late = consumer(topic());
        expect(early, "delayed");
        assertDelayedSince(start);
        expectNothing(late);
    }

    @Test
    void activeMqsPropertyDelaysAMessage() throws Exception {
        MessageConsumer consumer = consumer(queue());
        long start = System.currentTimeMillis();
        send(queue(), draft("delayed").with("AMQ_SCHEDULED_DELAY", DELAY_MILLIS));
        expect(consumer, "delayed");
        assertDelayedSince(start);
    }

    @Test
    @Only(with = QPID, needs = "annotations")
    void theDelayAnnotationDelaysAMessage() throws Exception {
        MessageConsumer consumer = consumer(queue());
        JmsMessage message = (JmsMessage) sender(queue()).prepare(draft("delayed"));
        // JMS has no annotations, and this is Qpid JMS's one public way to set them.
        ((AmqpJmsMessageFacade) message.getFacade()).setTracingAnnotation("x-opt-delivery-delay", DELAY_MILLIS);
        long start = System.currentTimeMillis();
        sender(queue()).producer().send(message);
        expect(consumer, "delayed");
        assertDelayedSince(start);
    }

    @Test
    @Only(with = QPID, needs = "a delivery delay, since AMQ_SCHEDULED_DELAY puts the expiry off too")
    void aMessageCanExpireBeforeItIsDue() throws Exception {
        send(queue("expiring"), draft("never due").delay(HOUR_MILLIS).timeToLive(100));
        expect(ownMessagesIn("expired"), "never due");
    }

    private static void assertDelayedSince(long startMillis) {
        long waited = System.currentTimeMillis() - startMillis;
        assertTrue(waited >= DELAY_MILLIS, "delivered after only " + waited + " ms");
    }
}
