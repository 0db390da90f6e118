package io.github.towlinemq.suite;

import static io.github.towlinemq.suite.Checks.assertRefused;
import static io.github.towlinemq.suite.Checks.await;
import static io.github.towlinemq.suite.Checks.drain;
import static io.github.towlinemq.suite.Checks.expect;
import static io.github.towlinemq.suite.Checks.expectNothing;
import static io.github.towlinemq.suite.Checks.expectOnly;
import static io.github.towlinemq.suite.Client.ACTIVEMQ;
import static io.github.towlinemq.suite.Client.QPID;
import static io.github.towlinemq.suite.Draft.draft;
import static jakarta.jms.Session.AUTO_ACKNOWLEDGE;
import static jakarta.jms.Session.CLIENT_ACKNOWLEDGE;
import static jakarta.jms.Session.SESSION_TRANSACTED;
import static org.junit.jupiter.api.Assertions.assertEquals;

import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import java.util.List;
import org.junit.jupiter.api.Test;

/** The names that mean more than one destination to ActiveMQ and Artemis. */
class NameTest extends BrokerTest {
    private Queue with(String suffix) throws Exception {
        return CLIENT.queue(queue().getQueueName() + suffix);
    }

    @EverySize
    void eachQueueOfAVirtualTopicGetsACopy() throws Exception {
        String topic = "VirtualTopic." + unique("orders");
        consumer(CLIENT.queue("Consumer.A." + topic)).close();
        MessageConsumer present = consumer(CLIENT.queue("Consumer.B." + topic));
        send(CLIENT.topic(topic), "a");
        expectOnly(present, "a");
        expectOnly(consumer(CLIENT.queue("Consumer.A." + topic)), "a");
    }

    @EverySize
    void aCompositeIsSentToAndReadAsOne() throws Exception {
        MessageConsumer subscriber = consumer(topic());
        Queue both = with("," + queue("b").getQueueName());
        Session session = session(SESSION_TRANSACTED);
        Queue all = CLIENT.queue(both.getQueueName() + ",topic://" + topic().getTopicName());
        sender(session, null).sendTo(all, draft("a"));
        expectNothing(subscriber);
        session.commit();
        expectOnly(subscriber, "a");
        assertEquals(List.of("a", "a"), contents(both));

        MessageConsumer reader = session.createConsumer(both);
        expect(reader, "a", "a");
        session.rollback();
        expectOnly(reader, "a", "a");
        session.commit();
        assertEquals(List.of(), contents(both));
    }

    @Test
    void aWildcardConsumerThatFetchesOnDemandFindsEachQueue() throws Exception {
        MessageConsumer reader = consumer(with(".>"), AUTO_ACKNOWLEDGE, NO_PREFETCH);
        expectNothing(reader);
        send(queue(), "a");
        send(with(".x"), "b");
        send(with(".y.z"), "c");
        assertEquals(List.of("a", "b", "c"), drain(reader).stream().sorted().toList());
    }

    @Test
    void anExclusiveConsumerTakesTheQueue() throws Exception {
        MessageConsumer plain = consumer(queue());
        MessageConsumer exclusive = consumer(with("?consumer.exclusive=true"));
        send(queue(), "a", "b");
        expectOnly(exclusive, "a", "b");
        expectNothing(plain);
    }

    @Test
    void aConsumerWithPriorityIsServedFirst() throws Exception {
        MessageConsumer plain = consumer(queue());
        MessageConsumer preferred = consumer(with("?consumer.priority=10"));
        roundTrip();
        send(queue(), "a", "b");
        expectOnly(preferred, "a", "b");
        expectNothing(plain);
    }

    @Test
    void thePrefetchOptionBoundsWhatIsUnacknowledged() throws Exception {
        send(queue(), "a", "b", "c");
        MessageConsumer bounded = consumer(with("?consumer.prefetchSize=1"), CLIENT_ACKNOWLEDGE);
        if (CLIENT == ACTIVEMQ) {
            // Its own client counts only what the application has not received.
            ActiveMq.awaitPrefetched(bounded, 1);
            assertEquals(List.of("b", "c"), contents(queue()));
            expectOnly(bounded, "a", "b", "c");
            return;
        }
        Message held = expectOnly(bounded, "a");
        assertEquals(List.of("b", "c"), contents(queue()));
        held.acknowledge();
        expectOnly(bounded, "b");
    }

    @Test
    @Only(with = QPID, needs = "a client that sends a name's options to the broker")
    void onlyTheLastValueWaits() throws Exception {
        for (String label : List.of("a", "b", "c")) {
            send(with("?last-value=true"), draft(label).with("_AMQ_LVQ_NAME", "price"));
        }
        await("one message is left", () -> operator().depth(queue().getQueueName()) == 1);
        expectOnly(consumer(queue()), "c");
    }

    @Test
    void aFinalWildcardAlsoMatchesNoWord() throws Exception {
        MessageConsumer subscriber = consumer(CLIENT.topic(topic().getTopicName() + ".>"));
        send(topic(), "a");
        expectOnly(subscriber, "a");
    }

    @Test
    void fullNamesReachOneQueueOrOneGroup() throws Exception {
        MessageConsumer byFullName = consumer(with("::" + queue().getQueueName()));
        send(queue(), "a");
        expectOnly(byFullName, "a");

        Queue group = CLIENT.queue(topic().getTopicName() + "::g");
        MessageConsumer member = consumer(group);
        MessageConsumer other = consumer(CLIENT.queue(topic().getTopicName() + "::other"));
        send(group, "b");
        expectOnly(member, "b");
        expectNothing(other);
    }

    @Test
    void whatIsNotServedIsRefusedWithTheRemedy() throws Exception {
        assertRefused(() -> consumer(CLIENT.topic("ActiveMQ.Advisory.Consumer.Queue.q")), "HTTP API");
        // ActiveMQ's client refuses this itself.
        assertRefused(() -> consumer(with("?consumer.exclusiv=true")), CLIENT == QPID ? "unknown option" : "unknown");
    }
}
