package io.github.towlinemq.suite;

import static io.github.towlinemq.suite.Checks.assertMentions;
import static io.github.towlinemq.suite.Checks.await;
import static io.github.towlinemq.suite.Checks.expect;
import static io.github.towlinemq.suite.Checks.expectOnly;
import static io.github.towlinemq.suite.Checks.numbered;
import static io.github.towlinemq.suite.Checks.receive;
import static io.github.towlinemq.suite.Draft.draft;
import static jakarta.jms.Session.AUTO_ACKNOWLEDGE;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;

import jakarta.jms.Connection;
import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Queue;
import jakarta.jms.ResourceAllocationException;
import jakarta.jms.Session;
import jakarta.jms.TemporaryQueue;
import jakarta.jms.TemporaryTopic;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.Future;
import org.apache.activemq.ActiveMQConnection;
import org.apache.activemq.command.ActiveMQDestination;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;

/** Sends that wait for no response, and replies across connections and protocols. */
class OpenWireSendTest extends ActiveMqTest {
    @Test
    void asynchronousSendsAreAllStoredOnceTheConnectionHasClosed() throws Exception {
        String[] labels = numbered("m", 2000);
        try (Connection connection = connect("jms.useAsyncSend=true")) {
            sender(connection.createSession(), queue()).send(labels);
        }
        assertEquals(labels.length, operator().depth(unique("plain")));
        expectOnly(consumer(queue()), labels);
    }

    @EverySize
    void sendsThatAFailoverTracksAndRepeatsAreStoredOnce() throws Throwable {
        Wire wire = wire();
        Connection connection = connectWithFailover(wire, "trackMessages=true", "maxCacheSize=100000000",
                "jms.useAsyncSend=true");
        Sender sender = sender(connection.createSession(), queue());
        sender.send(draft("persistent"), draft("not persistent").nonPersistent());
        awaitDepth(queue(), 2);
        interrupt(connection, wire::cut);
        sender.send("after");
        awaitDepth(queue(), 3);
        expectOnly(consumer(queue()), "persistent", "not persistent", "after");
    }

    @Test
    void aRefusedAsynchronousSendReachesTheListenerAndFreesItsWindow() throws Exception {
        Connection connection = connect("jms.useAsyncSend=true", "jms.producerWindowSize=1");
        BlockingQueue<JMSException> failures = failuresOf(connection);
        sender(connection.createSession(), queue("reject")).send("a", "b", "refused", "refused too");
        assertMentions(assertInstanceOf(ResourceAllocationException.class, next(failures)), "max_messages");
        assertMentions(next(failures), "max_messages");
        expectOnly(connection.createSession().createConsumer(queue("reject")), "a", "b");
    }

    @EverySize
    void aProducerWindowHoldsBackOnlyTheSenderOfAFullQueue() throws Exception {
        Connection connection = connect("jms.useAsyncSend=true", "jms.producerWindowSize=4096");
        Sender sender = sender(connection.createSession(), queue("block"));
        String[] labels = numbered("m", 12);
        Future<?> sending = inBackground(() -> {
            sender.send(labels);
            return null;
        });
        awaitDepth(queue("block"), 2);
        sender(connection.createSession(), queue()).send("elsewhere");
        expect(consumer(queue()), "elsewhere");
        assertFalse(sending.isDone());
        expectOnly(connection.createSession().createConsumer(queue("block")), labels);
        resultOf(sending);
    }

    @Test
    void aCallbackWaitsForRoomInAFullQueue() throws Exception {
        send(queue("block"), "a", "b");
        Completion blocked = sender(queue("block")).sendAsync(draft("c"));
        send(queue(), "later");
        assertFalse(blocked.isDone());
        expect(consumer(queue("block")), "a", "b", "c");
        blocked.confirmed();
    }

    @Test
    void sendsWithoutAWindowWaitForAFullQueueAndNoneIsLost() throws Exception {
        String[] labels = numbered("m", 300);
        Connection connection = connect();
        Sender sender = sender(connection.createSession(), queue("block"));
        for (String label : labels) {
            sender.send(draft(label).nonPersistent());
        }
        Future<?> closed = inBackground(() -> {
            connection.close();
            return null;
        });
        expectOnly(consumer(queue("block")), labels);
        resultOf(closed);
    }

    @ParameterizedTest
    @CsvSource({"ACTIVEMQ, ACTIVEMQ", "ACTIVEMQ, QPID", "QPID, ACTIVEMQ"})
    void aResponderMayAnswerAtOnceToEachNewTemporaryDestination(Client asking, Client answering) throws Exception {
        Session requester = connect(asking.factory(broker().amqpPort(), false)).createSession();
        Queue older = requester.createTemporaryQueue();
        Session responder = connect(answering.factory(broker().amqpPort(), false)).createSession();
        MessageConsumer requests = responder.createConsumer(answering.queue(unique("plain")));
        Sender questions = sender(requester, asking.queue(unique("plain")));
        for (int round = 0; round < 20; round++) {
            Destination replyTo = round == 0 ? older
                    : round % 2 == 0 ? requester.createTemporaryQueue() : requester.createTemporaryTopic();
            MessageConsumer replies = requester.createConsumer(replyTo);
            Message question = questions.prepare(draft("question"));
            question.setJMSReplyTo(replyTo);
            questions.producer().send(question);

            Message request = expect(requests, "question");
            assertEquals(replyTo instanceof TemporaryQueue, request.getJMSReplyTo() instanceof TemporaryQueue);
            assertEquals(replyTo instanceof TemporaryTopic, request.getJMSReplyTo() instanceof TemporaryTopic);
            Sender answers = sender(responder, request.getJMSReplyTo());
            Message answer = answers.prepare(draft("answer"));
            answer.setJMSCorrelationID(request.getJMSMessageID());
            answers.producer().send(answer);
            assertEquals(question.getJMSMessageID(), expect(replies, "answer").getJMSCorrelationID());
        }
    }

    @ParameterizedTest
    @EnumSource(Client.class)
    void advisoriesTellOfATemporaryQueuesEnd(Client owning) throws Exception {
        ActiveMQConnection watcher = (ActiveMQConnection) connect();
        Connection owner = connect(owning.factory(broker().amqpPort(), false));
        Session session = owner.createSession();
        Sender sender = sender(session, owning.queue(unique("plain")));
        MessageConsumer requests = watcher.createSession().createConsumer(queue());
        for (boolean deletes : List.of(true, false)) {
            TemporaryQueue temporary = session.createTemporaryQueue();
            Message request = sender.prepare(draft("request"));
            request.setJMSReplyTo(temporary);
            sender.producer().send(request);
            ActiveMQDestination replyTo = (ActiveMQDestination) receive(requests).getJMSReplyTo();
            assertFalse(watcher.isDeleted(replyTo));
            if (deletes) {
                temporary.delete();
            } else {
                owner.close();
            }
            await("the watcher knows", () -> watcher.isDeleted(replyTo));
        }
    }

    @Test
    void aClientWithoutAdvisoriesRepliesToo() throws Exception {
        Session owner = session(AUTO_ACKNOWLEDGE, "jms.watchTopicAdvisories=false");
        TemporaryQueue replies = owner.createTemporaryQueue();
        sender(session(AUTO_ACKNOWLEDGE, "jms.watchTopicAdvisories=false"), replies).send("a");
        expectOnly(owner.createConsumer(replies), "a");
    }
}
