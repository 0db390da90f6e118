package io.github.towlinemq.suite;

import static io.github.towlinemq.suite.Checks.assertMentions;
import static io.github.towlinemq.suite.Checks.await;
import static io.github.towlinemq.suite.Checks.browse;
import static io.github.towlinemq.suite.Checks.expect;
import static io.github.towlinemq.suite.Checks.expectOnly;
import static io.github.towlinemq.suite.Checks.label;
import static io.github.towlinemq.suite.Checks.receive;
import static io.github.towlinemq.suite.Checks.settle;
import static io.github.towlinemq.suite.Client.QPID;
import static io.github.towlinemq.suite.Draft.draft;
import static io.github.towlinemq.suite.Draft.ordered;
import static jakarta.jms.Session.AUTO_ACKNOWLEDGE;
import static jakarta.jms.Session.CLIENT_ACKNOWLEDGE;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertNotNull;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertThrows;

import io.github.towlinemq.jms.OrderingProducer;
import io.github.towlinemq.jms.TowlineConnectionFactory;
import io.github.towlinemq.jms.TowlineInitialContextFactory;
import jakarta.jms.BytesMessage;
import jakarta.jms.Connection;
import jakarta.jms.ConnectionFactory;
import jakarta.jms.InvalidDestinationException;
import jakarta.jms.InvalidSelectorException;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageNotWriteableException;
import jakarta.jms.Queue;
import jakarta.jms.QueueSession;
import jakarta.jms.ResourceAllocationException;
import jakarta.jms.ServerSession;
import jakarta.jms.Session;
import jakarta.jms.TopicSession;
import java.lang.reflect.InvocationHandler;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Proxy;
import java.util.Hashtable;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeUnit;
import javax.naming.Context;
import javax.naming.InitialContext;
import org.apache.qpid.jms.message.JmsMessageSupport;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.Executable;

/** The Java library's connections, sessions and message producers. */
@Only(with = QPID, needs = "Towline's library, which wraps Qpid JMS")
class LibraryTest extends BrokerTest {
    @Test
    void aProducerGoesFromGeneratedToNamedGroupAndBackToNormal() throws Exception {
        Sender sender = sender(librarySession(), queue());
        OrderingProducer ordering = (OrderingProducer) sender.producer();
        MessageConsumer consumer = consumer(queue());
        sender.send("before");
        assertUnstamped(expect(consumer, "before"));

        ordering.setOrderingGroup();
        String generated = ordering.getOrderingGroup();
        assertNotNull(generated);
        sender.send("generated");
        assertEquals(generated, group(expect(consumer, "generated")));
        ordering.setOrderingGroup();
        assertNotEquals(generated, ordering.getOrderingGroup());

        ordering.setOrderingGroup("named");
        sender.send(draft("named").with(Draft.ORDERING_GROUP, "the message's own"));
        assertEquals("named", group(expect(consumer, "named")));

        ordering.setOrderingGroup(null);
        sender.send(draft("after"), ordered("A1"));
        assertUnstamped(expect(consumer, "after"));
        assertEquals("A", group(expect(consumer, "A1")));
        assertThrows(IllegalArgumentException.class, () -> ordering.setOrderingGroup(""));
    }

    @EverySize
    void anOrderedProducersMessagesComeOneAtATimeInOrder() throws Exception {
        sender(librarySession("jms.orderingGroup=g"), queue()).send(draft("a").priority(0), draft("b").priority(9));
        MessageConsumer consumer = consumer(queue(), CLIENT_ACKNOWLEDGE);
        expectOnly(consumer, "a").acknowledge();
        expectOnly(consumer, "b");
    }

    @Test
    void aProducerOverridesItsFactoryWhichOverridesTheDestination() throws Exception {
        TowlineConnectionFactory factory = new TowlineConnectionFactory(url());
        factory.setOrderingGroup("factory");
        Session session = connect(factory).createSession(AUTO_ACKNOWLEDGE);
        Sender overriding = sender(session, queue("sequenced"));
        ((OrderingProducer) overriding.producer()).setOrderingGroup("producer");
        overriding.send("a");
        sender(session, queue("sequenced")).send("b");
        ((OrderingProducer) overriding.producer()).setOrderingGroup(null);
        overriding.send("c", "held back by the destination's group");

        MessageConsumer consumer = consumer(queue("sequenced"), CLIENT_ACKNOWLEDGE);
        assertEquals("producer", group(expect(consumer, "a")));
        assertEquals("factory", group(expect(consumer, "b")));
        expectOnly(consumer, "c");
    }

    @Test
    void aFactoryFromJndiGeneratesAGroupForEachProducer() throws Exception {
        Context jndi = new InitialContext(new Hashtable<>(Map.of(
                Context.INITIAL_CONTEXT_FACTORY, TowlineInitialContextFactory.class.getName(),
                "connectionfactory.broker", "failover:(" + broker().amqpUrl() + "?jms.generateOrderingGroups=true)")));
        Session session = connect((ConnectionFactory) jndi.lookup("broker")).createSession(AUTO_ACKNOWLEDGE);
        sender(session, queue()).send("a1", "a2");
        sender(session, queue()).send("b1", "b2");
        expectOnly(consumer(queue(), CLIENT_ACKNOWLEDGE), "a1", "b1");
    }

    @Test
    void theOlderQueueAndTopicInterfacesStampToo() throws Exception {
        TowlineConnectionFactory factory = new TowlineConnectionFactory(url("jms.orderingGroup=g"));
        MessageConsumer subscriber = consumer(topic());
        QueueSession queues = closing(factory.createQueueConnection()).createQueueSession(false, AUTO_ACKNOWLEDGE);
        queues.createSender(null).send(queue(), queues.createMessage());
        TopicSession topics = closing(factory.createTopicConnection()).createTopicSession(false, AUTO_ACKNOWLEDGE);
        topics.createPublisher(topic()).publish(topics.createMessage());
        assertEquals("g", group(receive(consumer(queue()))));
        assertEquals("g", group(receive(subscriber)));
    }

    @Test
    void aReusedMessageGetsAFreshKeyEachTimeAndKeepsNoStamp() throws Exception {
        Sender sender = sender(librarySession("jms.orderingGroup=g"), queue());
        Message reused = sender.prepare(draft("a").priority(8).timeToLive(3_600_000));
        MessageConsumer consumer = consumer(queue());
        for (int round = 0; round < 3; round++) {
            sender.producer().send(reused);
            assertEquals(sendHeaders(expect(consumer, "a")), sendHeaders(reused));
        }
        ((OrderingProducer) sender.producer()).setOrderingGroup(null);
        sender.producer().send(reused);
        sender(queue()).producer().send(reused);
        assertUnstamped(expect(consumer, "a"));
        assertUnstamped(expect(consumer, "a"));
    }

    @Test
    void theApplicationsOwnKeyStands() throws Exception {
        sender(librarySession("jms.orderingGroup=g"), queue())
                .send(draft("a").with(Draft.DUPLICATE_KEY, "key"), draft("repeat").with(Draft.DUPLICATE_KEY, "key"));
        assertEquals("key", expect(consumer(queue()), "a").getStringProperty(Draft.DUPLICATE_KEY));
        await("nothing else is stored", () -> operator().depth(unique("plain")) == 0);
    }

    @EverySize
    void aReceivedMessageIsForwardedWithNewStampsOrNoneAndStaysReadOnly() throws Exception {
        Sender sender = sender(librarySession("jms.orderingGroup=first"), queue());
        sender.send(draft("a").with("JMSXGroupID", "kept").with("JMS_AMQP_REPLY_TO_GROUP_ID", "kept too"));
        MessageConsumer consumer = consumer(queue());
        Message received = expect(consumer, "a");

        ((OrderingProducer) sender.producer()).setOrderingGroup("second");
        sender.producer().send(received);
        assertEquals("second", group(expect(consumer, "a")));
        ((OrderingProducer) sender.producer()).setOrderingGroup(null);
        sender.producer().send(received);
        Message cleared = expect(consumer, "a");
        assertUnstamped(cleared);
        assertEquals("kept", cleared.getStringProperty("JMSXGroupID"));
        assertEquals("kept too", cleared.getStringProperty("JMS_AMQP_REPLY_TO_GROUP_ID"));

        assertEquals("first", group(received));
        assertThrows(MessageNotWriteableException.class, () -> received.setStringProperty("name", "value"));
    }

    @Test
    void aGroupThatTheApplicationSetsOnAForwardedMessageIsNotCleared() throws Exception {
        sender(librarySession("jms.orderingGroup=stamped"), queue()).send("a");
        MessageConsumer consumer = consumer(queue());
        String copiedKey = expect(consumer, "a").getStringProperty(Draft.DUPLICATE_KEY);
        sender(librarySession(), queue()).send(ordered("Chosen1").with(Draft.DUPLICATE_KEY, copiedKey));
        assertEquals("Chosen", group(expect(consumer, "Chosen1")));
    }

    @Test
    void aReceivedMessagesKeyDoesNotStopAnOrderedForward() throws Exception {
        send(queue(), draft("a").with(Draft.DUPLICATE_KEY, "the first sender's"));
        MessageConsumer consumer = consumer(queue());
        librarySession("jms.orderingGroup=g").createProducer(queue()).send(expect(consumer, "a"));
        expect(consumer, "a");
    }

    @EverySize
    void aClientWithoutTheLibraryCanSendAStampedMessageBackTwice() throws Exception {
        sender(librarySession("jms.orderingGroup=g"), queue()).send("a");
        MessageConsumer consumer = consumer(queue());
        Message received = expect(consumer, "a");
        sender(queue()).producer().send(received);
        sender(queue()).producer().send(received);
        assertEquals("g", group(expect(consumer, "a", "a")));
    }

    @Test
    void theStampsOfADeadLetterAreRecognised() throws Exception {
        sender(librarySession("jms.orderingGroup=g"), queue()).send("a");
        settle(expect(consumer(queue(), CLIENT_ACKNOWLEDGE), "a"), JmsMessageSupport.REJECTED);
        librarySession().createProducer(queue("again")).send(expect(deadLetters(), "a"));
        assertUnstamped(expect(consumer(queue("again")), "a"));
    }

    @Test
    void anotherProvidersReadOnlyMessageIsStamped() throws Exception {
        send(queue(), "a");
        MessageConsumer consumer = consumer(queue());
        Message foreign = disguise(expect(consumer, "a"));
        librarySession("jms.orderingGroup=g").createProducer(queue()).send(foreign);
        Message received = expect(consumer, "a");
        assertEquals("g", group(received));
        assertEquals(sendHeaders(received), sendHeaders(foreign));
        assertUnstamped(foreign);
    }

    @Test
    void anAsynchronousSendReportsTheApplicationsOwnMessage() throws Exception {
        Sender sender = sender(librarySession("jms.orderingGroup=g"), null);
        Message message = sender.prepare(draft("a"));
        Completion stored = new Completion();
        sender.producer().send(queue(), message, stored);
        assertSame(message, stored.confirmed());
        assertEquals(sendHeaders(expect(consumer(queue()), "a")), sendHeaders(message));

        Completion refused = new Completion();
        sender.producer().send(queue("manual"), message, refused);
        assertThrows(InvalidDestinationException.class, refused::confirmed);
    }

    @Test
    void aRefusedOrderedMessageCanBeSentAgain() throws Exception {
        Queue queue = queue("reject");
        Sender sender = sender(librarySession("jms.orderingGroup=g"), queue);
        sender.send("a", "b");
        Message refused = sender.prepare(draft("c"));
        assertThrows(ResourceAllocationException.class, () -> sender.producer().send(refused));
        MessageConsumer consumer = consumer(queue);
        expect(consumer, "a", "b");
        await("the queue has room", () -> operator().depth(queue.getQueueName()) == 0);
        sender.producer().send(refused);
        sender.send("d");
        expectOnly(consumer, "c", "d");
    }

    @Test
    void aResendAfterFailoverNeitherRepeatsNorReorders() throws Exception {
        useOwnBroker();
        Wire wire = wire();
        Connection connection = connect(new TowlineConnectionFactory(failoverUrl(wire, "jms.orderingGroup=g")));
        Sender sender = sender(connection.createSession(AUTO_ACKNOWLEDGE), queue());
        sender.send("a");
        wire.loseReplies();
        FutureTask<Void> sends = new FutureTask<>(() -> {
            sender.send("b", "c");
            return null;
        });
        new Thread(sends).start();
        await("b is stored", () -> contents(queue()).contains("b"));
        broker().kill();
        wire.cut();
        crashAndRestart();
        sends.get();
        assertEquals(List.of("a", "b", "c"), contents(queue()));
    }

    @Test
    void everyDialectWorksAndEveryWayToGiveABadSelectorThrowsInvalidSelector() throws Exception {
        Connection connection = connect(new TowlineConnectionFactory(url("jms.clientID=" + unique("client"))));
        Session session = connection.createSession(AUTO_ACKNOWLEDGE);
        String bad = "colour == 'red'";
        for (Executable attempt : List.<Executable>of(
                () -> session.createConsumer(queue(), bad),
                () -> session.createConsumer(topic(), bad, true),
                () -> session.createDurableConsumer(topic(), "name", bad, false),
                () -> session.createSharedConsumer(topic(), "name", bad),
                () -> session.createSharedDurableConsumer(topic(), "name", bad),
                () -> session.createBrowser(queue(), bad),
                () -> connection.createConnectionConsumer(queue(), bad, () -> null, 1))) {
            assertMentions(assertThrows(InvalidSelectorException.class, attempt), "invalid filter", "column");
        }
        assertThrows(InvalidDestinationException.class, () -> session.createConsumer(queue("manual"), "tag:A"));

        send(queue(), draft("a").with("TAGS", "A"), draft("b").with("TAGS", "B"));
        assertEquals(List.of("b"), browse(session.createBrowser(queue(), "sql92:TAGS CONTAINS 'B'")));
        expectOnly(session.createConsumer(queue(), "tag:A || C"), "a");
    }

    @Test
    void aConnectionConsumerDeliversToTheLibrarysSessions() throws Exception {
        Connection connection = connect(new TowlineConnectionFactory(url()));
        Session session = connection.createSession(AUTO_ACKNOWLEDGE);
        CompletableFuture<Message> heard = new CompletableFuture<>();
        session.setMessageListener(heard::complete);
        connection.createConnectionConsumer(queue(), null, () -> new ServerSession() {
            @Override
            public Session getSession() {
                return session;
            }

            @Override
            public void start() {
                session.run();
            }
        }, 1);
        send(queue(), "a");
        assertEquals("a", label(heard.get(Checks.PATIENCE_MILLIS, TimeUnit.MILLISECONDS)));
    }

    private Session librarySession(String... options) throws JMSException {
        return connect(new TowlineConnectionFactory(url(options))).createSession(AUTO_ACKNOWLEDGE);
    }

    /** Returns the message as an object that Qpid JMS does not know for its own. */
    private static Message disguise(Message message) {
        InvocationHandler passOn = (proxy, method, arguments) -> {
            try {
                return method.invoke(message, arguments);
            } catch (InvocationTargetException thrown) {
                throw thrown.getCause();
            }
        };
        return (Message) Proxy.newProxyInstance(
                LibraryTest.class.getClassLoader(), new Class<?>[] {BytesMessage.class}, passOn);
    }

    private static String group(Message message) throws JMSException {
        return message.getStringProperty(Draft.ORDERING_GROUP);
    }

    private static void assertUnstamped(Message message) throws JMSException {
        assertFalse(message.propertyExists(Draft.ORDERING_GROUP), "the message has an ordering group");
        assertFalse(message.propertyExists(Draft.DUPLICATE_KEY), "the message has a duplicate key");
    }

    private static List<Object> sendHeaders(Message message) throws JMSException {
        return List.of(message.getJMSMessageID(), message.getJMSTimestamp(), message.getJMSDestination(),
                message.getJMSPriority(), message.getJMSExpiration(), message.getJMSDeliveryMode());
    }
}
