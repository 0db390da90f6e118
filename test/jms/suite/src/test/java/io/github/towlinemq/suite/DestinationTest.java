package io.github.towlinemq.suite;

import static io.github.towlinemq.suite.Checks.assertMentions;
import static io.github.towlinemq.suite.Checks.assertRefused;
import static io.github.towlinemq.suite.Checks.await;
import static io.github.towlinemq.suite.Checks.expect;
import static io.github.towlinemq.suite.Checks.expectNothing;
import static io.github.towlinemq.suite.Checks.expectOnly;
import static io.github.towlinemq.suite.Checks.receive;
import static io.github.towlinemq.suite.Client.QPID;
import static io.github.towlinemq.suite.Draft.draft;
import static jakarta.jms.Session.AUTO_ACKNOWLEDGE;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertThrows;

import jakarta.jms.Destination;
import jakarta.jms.InvalidDestinationException;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import jakarta.jms.TemporaryQueue;
import jakarta.jms.TemporaryTopic;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Addresses, creation on first use, and temporary destinations. */
class DestinationTest extends BrokerTest {
    @Test
    void aQueueAndATopicWithOneNameAreSeparate() throws Exception {
        MessageConsumer subscriber = consumer(topic("same"));
        Sender anonymous = sender(session(AUTO_ACKNOWLEDGE), null);
        anonymous.sendTo(queue("same"), draft("queued"));
        anonymous.sendTo(topic("same"), draft("published"));
        expectOnly(subscriber, "published");
        expectOnly(consumer(queue("same")), "queued");
    }

    @ParameterizedTest
    @ValueSource(strings = {"queue://", "/queue/", "/queues/"})
    void aPrefixNamesTheSameQueue(String prefix) throws Exception {
        send(CLIENT.queue(prefix + queue().getQueueName()), "a");
        expect(consumer(queue()), "a");
    }

    @ParameterizedTest
    @ValueSource(strings = {"topic://", "/topic/"})
    void aPrefixBeatsTheKindOfTheDestinationObject(String prefix) throws Exception {
        MessageConsumer subscriber = consumer(topic());
        send(CLIENT.queue(prefix + topic().getTopicName()), "a");
        expect(subscriber, "a");
    }

    @Test
    void namedAndAnonymousSendsCreateAQueue() throws Exception {
        send(queue("named"), "a");
        sender(session(AUTO_ACKNOWLEDGE), null).sendTo(queue("anonymous"), draft("b"));
        expect(consumer(queue("named")), "a");
        expect(consumer(queue("anonymous")), "b");
    }

    @Test
    void withoutAutoCreationOnlyADeclaredQueueWorks() throws Exception {
        Session session = session(AUTO_ACKNOWLEDGE);
        Queue unknown = queue("manual");
        assertMentions(assertThrows(InvalidDestinationException.class, () -> session.createProducer(unknown)),
                unknown.getQueueName());
        assertThrows(InvalidDestinationException.class, () -> session.createConsumer(unknown));
        Sender anonymous = sender(session, null);
        assertThrows(InvalidDestinationException.class, () -> anonymous.sendTo(unknown, draft("refused")));

        anonymous.sendTo(CLIENT.queue("manual.declared"), draft("stored"));
        expectOnly(ownMessagesIn("manual.declared"), "stored");
    }

    @Test
    void aPublishWithNoSubscriberIsCountedAsUnrouted() throws Exception {
        send(topic(), "unheard");
        assertEquals(1, operator().unrouted(topic()));
        expectNothing(consumer(topic()));
    }

    @EverySize
    void aRequestIsAnsweredThroughATemporaryQueue() throws Exception {
        Session requester = connect().createSession(AUTO_ACKNOWLEDGE);
        TemporaryQueue replies = requester.createTemporaryQueue();
        Sender requests = sender(requester, queue());
        Message request = requests.prepare(draft("question"));
        request.setJMSReplyTo(replies);
        requests.producer().send(request);

        Destination replyTo = expect(consumer(queue()), "question").getJMSReplyTo();
        assertInstanceOf(TemporaryQueue.class, replyTo);
        sender(session(AUTO_ACKNOWLEDGE), null).sendTo(replyTo, draft("answer"));
        expectOnly(requester.createConsumer(replies), "answer");
    }

    @Test
    void aTemporaryTopicReachesEachOfItsSubscribers() throws Exception {
        Session owner = session(AUTO_ACKNOWLEDGE);
        TemporaryTopic topic = owner.createTemporaryTopic();
        MessageConsumer first = owner.createConsumer(topic);
        MessageConsumer second = owner.createConsumer(topic);
        send(topic, "a");
        expectOnly(first, "a");
        expectOnly(second, "a");
    }

    @Test
    void onlyItsOwnerConsumesFromATemporaryQueue() throws Exception {
        TemporaryQueue temporary = connect().createSession(AUTO_ACKNOWLEDGE).createTemporaryQueue();
        // Going by name gets past the client's own check. Qpid JMS shows the broker's name for it.
        Message request = sender(queue()).prepare(draft("request"));
        request.setJMSReplyTo(temporary);
        sender(queue()).producer().send(request);
        Queue named = (Queue) receive(qpidSession().createConsumer(queue())).getJMSReplyTo();
        assertRefused(() -> consumer(CLIENT.queue(named.getQueueName())));
    }

    @Test
    void aDeletedTemporaryQueueIsNotCreatedAgainByALateReply() throws Exception {
        TemporaryQueue temporary = connect().createSession(AUTO_ACKNOWLEDGE).createTemporaryQueue();
        Destination replyTo = passOn(temporary);
        temporary.delete();
        // ActiveMQ's client gets its producer, so that a responder fails no sooner than it does there.
        assertThrows(InvalidDestinationException.class,
                CLIENT == QPID ? () -> sender(replyTo) : () -> send(replyTo, "late"));
        Sender anonymous = sender(session(AUTO_ACKNOWLEDGE), null);
        assertThrows(InvalidDestinationException.class, () -> anonymous.sendTo(replyTo, draft("late")));
    }

    @Test
    void aTemporaryQueueEndsWithItsConnection() throws Exception {
        Wire wire = wire();
        Destination replyTo = passOn(connect(wire).createSession(AUTO_ACKNOWLEDGE).createTemporaryQueue());
        Sender anonymous = sender(session(AUTO_ACKNOWLEDGE), null);
        anonymous.sendTo(replyTo, draft("in time"));
        wire.cut();
        await("sends to the temporary queue are refused", () -> {
            try {
                anonymous.sendTo(replyTo, draft("late"));
                return false;
            } catch (InvalidDestinationException gone) {
                return true;
            }
        });
    }

    /** Returns a destination as another connection learns of it, without the owner's knowledge of its state. */
    private Destination passOn(Destination destination) throws JMSException {
        Message request = sender(queue()).prepare(draft("request"));
        request.setJMSReplyTo(destination);
        sender(queue()).producer().send(request);
        return receive(consumer(queue())).getJMSReplyTo();
    }
}
