package io.github.towlinemq.legacy;

import static javax.jms.Session.AUTO_ACKNOWLEDGE;
import static javax.jms.Session.CLIENT_ACKNOWLEDGE;
import static javax.jms.Session.SESSION_TRANSACTED;
import static javax.transaction.xa.XAResource.TMNOFLAGS;
import static javax.transaction.xa.XAResource.TMSTARTRSCAN;
import static javax.transaction.xa.XAResource.TMSUCCESS;
import static javax.transaction.xa.XAResource.XA_OK;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertNotNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.github.towlinemq.harness.Broker;
import io.github.towlinemq.harness.Credentials;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.util.Collections;
import java.util.Enumeration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.logging.Handler;
import java.util.logging.Level;
import java.util.logging.LogRecord;
import java.util.logging.Logger;
import javax.jms.Connection;
import javax.jms.ConnectionFactory;
import javax.jms.Destination;
import javax.jms.InvalidClientIDException;
import javax.jms.InvalidDestinationException;
import javax.jms.InvalidSelectorException;
import javax.jms.JMSException;
import javax.jms.JMSSecurityException;
import javax.jms.MapMessage;
import javax.jms.Message;
import javax.jms.MessageConsumer;
import javax.jms.Queue;
import javax.jms.ResourceAllocationException;
import javax.jms.Session;
import javax.jms.TextMessage;
import javax.jms.Topic;
import javax.jms.TransactionRolledBackException;
import javax.jms.XAConnection;
import javax.jms.XASession;
import javax.transaction.xa.XAException;
import javax.transaction.xa.XAResource;
import javax.transaction.xa.Xid;
import org.apache.activemq.ActiveMQConnectionMetaData;
import org.apache.activemq.ActiveMQSslConnectionFactory;
import org.apache.activemq.ActiveMQXASslConnectionFactory;
import org.apache.activemq.command.XATransactionId;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** ActiveMQ's javax.jms clients with their default settings. Maven runs this once for each version. */
@Timeout(120)
class LegacyClientTest {
    private static final long PATIENCE_MILLIS = 15_000;
    private static final String POLICIES = """
            [[policy]]
            match = "open.manual"
            auto_create = false
            [[policy]]
            match = "open.full.#"
            max_messages = 1
            on_full = "reject"
            """;
    private static final Logger CLIENT_LOG = Logger.getLogger("org.apache.activemq");
    private static final List<String> WARNINGS = new CopyOnWriteArrayList<>();
    private static Credentials credentials;
    private static Broker broker;

    private String url;

    @BeforeAll
    static void start(@TempDir Path directory) throws Exception {
        assertEquals(System.getProperty("activemq.version"), ActiveMQConnectionMetaData.PROVIDER_VERSION);
        credentials = new Credentials(directory);
        String open = "['open.#', '$temp.*']";
        String user = Credentials.user("ann", "send = " + open, "consume = " + open, "browse = " + open,
                "create = " + open);
        broker = new Broker(credentials.listener() + POLICIES + user);
        CLIENT_LOG.setUseParentHandlers(false);
        CLIENT_LOG.setLevel(Level.WARNING);
        CLIENT_LOG.addHandler(new Warnings());
    }

    @AfterAll
    static void stop() throws IOException {
        broker.close();
    }

    @ParameterizedTest
    @ValueSource(strings = {"tcp", "ssl", "failover"})
    void anApplicationWorksAndItsClientLogsNoWarning(String transport) throws Exception {
        use(transport);
        WARNINGS.clear();
        XAConnection distributed = xaFactory().createXAConnection("ann", Credentials.PASSWORD);
        Connection first = connect();
        Connection second = connect();
        first.setClientID("client." + transport);
        for (Connection each : List.of(first, second, distributed)) {
            each.setExceptionListener(failure -> WARNINGS.add(failure.toString()));
            each.start();
        }

        exchangeBodies(first.createSession(false, AUTO_ACKNOWLEDGE), "open.bodies." + transport);
        rollBackAndCommit(first.createSession(true, SESSION_TRANSACTED), "open.work." + transport);
        subscribeDurably(first.createSession(false, CLIENT_ACKNOWLEDGE), "open.news." + transport);
        requestAndReply(first, second, "open.service." + transport);
        commitInTwoPhases(distributed.createXASession(), second, "open.xa." + transport);
        for (Connection each : List.of(first, second, distributed)) {
            each.close();
        }
        assertEquals(List.of(), WARNINGS);
    }

    @ParameterizedTest
    @ValueSource(strings = {"tcp", "ssl", "failover"})
    void refusalsHaveTheirClasses(String transport) throws Exception {
        use(transport);
        Connection stranger = factory().createConnection("ann", "wrong");
        assertThrows(JMSSecurityException.class, stranger::start);
        Connection connection = connect();
        connection.setClientID("taken." + transport);
        Connection rival = connect();
        assertThrows(InvalidClientIDException.class, () -> rival.setClientID("taken." + transport));

        Session session = connection.createSession(false, AUTO_ACKNOWLEDGE);
        Queue full = session.createQueue("open.full." + transport);
        assertThrows(JMSSecurityException.class, () -> session.createConsumer(session.createQueue("closed")));
        Queue unknown = session.createQueue("open.manual");
        assertThrows(InvalidDestinationException.class, () -> session.createConsumer(unknown));
        assertThrows(InvalidSelectorException.class, () -> session.createConsumer(full, "REGEX('(?=x)', a)"));
        send(session, full, "fits");
        assertThrows(ResourceAllocationException.class, () -> send(session, full, "refused"));
        Session transacted = connection.createSession(true, SESSION_TRANSACTED);
        send(transacted, full, "refused");
        assertThrows(TransactionRolledBackException.class, transacted::commit);
        for (Connection each : List.of(stranger, rival, connection)) {
            each.close();
        }
    }

    private static void exchangeBodies(Session session, String name) throws JMSException {
        Queue queue = session.createQueue(name);
        String large = "größe \u2693".repeat(100_000);
        MapMessage map = session.createMapMessage();
        map.setLong("count", 3);
        map.setStringProperty("colour", "red");
        send(session, queue, large);
        session.createProducer(queue).send(map);
        Enumeration<?> browsed = session.createBrowser(queue).getEnumeration();
        assertEquals(2, Collections.list(browsed).size());

        Message selected = receive(session.createConsumer(queue, "colour = 'red'"));
        assertEquals(3, assertInstanceOf(MapMessage.class, selected).getLong("count"));
        assertEquals(map.getJMSMessageID(), selected.getJMSMessageID());
        assertTrue(large.equals(text(session.createConsumer(queue))), "the text differs");
    }

    private static void rollBackAndCommit(Session session, String name) throws JMSException {
        Queue queue = session.createQueue(name);
        send(session, queue, "undone");
        session.rollback();
        send(session, queue, "done");
        session.commit();
        MessageConsumer consumer = session.createConsumer(queue);
        assertEquals("done", text(consumer));
        session.rollback();
        assertTrue(receive(consumer).getJMSRedelivered());
        session.commit();
        consumer.close();
        assertFalse(session.createBrowser(queue).getEnumeration().hasMoreElements());
    }

    private static void subscribeDurably(Session session, String name) throws JMSException {
        Topic topic = session.createTopic(name);
        session.createDurableSubscriber(topic, "daily").close();
        send(session, topic, "kept");
        MessageConsumer subscriber = session.createDurableSubscriber(topic, "daily");
        receive(subscriber).acknowledge();
        subscriber.close();
        session.unsubscribe("daily");
    }

    private static void requestAndReply(Connection asking, Connection answering, String name) throws JMSException {
        Session requester = asking.createSession(false, AUTO_ACKNOWLEDGE);
        Session responder = answering.createSession(false, AUTO_ACKNOWLEDGE);
        Queue service = requester.createQueue(name);
        Message request = requester.createMessage();
        request.setJMSReplyTo(requester.createTemporaryQueue());
        requester.createProducer(service).send(request);
        send(responder, receive(responder.createConsumer(service)).getJMSReplyTo(), "answer");
        assertEquals("answer", text(requester.createConsumer(request.getJMSReplyTo())));
    }

    private static void commitInTwoPhases(XASession session, Connection other, String name) throws Exception {
        Session plain = other.createSession(false, AUTO_ACKNOWLEDGE);
        Queue input = plain.createQueue(name + ".in");
        Queue output = plain.createQueue(name + ".out");
        send(plain, input, "moved");
        XATransactionId branch = new XATransactionId();
        branch.setGlobalTransactionId(name.getBytes(StandardCharsets.UTF_8));
        branch.setBranchQualifier(new byte[] {1});
        XAResource resource = session.getXAResource();
        resource.start(branch, TMNOFLAGS);
        send(session, output, text(session.createConsumer(input)));
        resource.end(branch, TMSUCCESS);
        assertEquals(XAException.XAER_PROTO, assertThrows(XAException.class, () -> resource.forget(branch)).errorCode);
        assertEquals(XA_OK, resource.prepare(branch));
        assertArrayEquals(new Xid[] {branch}, resource.recover(TMSTARTRSCAN));
        assertFalse(plain.createBrowser(output).getEnumeration().hasMoreElements());
        resource.commit(branch, false);
        assertEquals("moved", text(plain.createConsumer(output)));
        assertEquals(XAException.XAER_NOTA, assertThrows(XAException.class, () -> resource.rollback(branch)).errorCode);
    }

    private void use(String transport) {
        String plain = "tcp://127.0.0.1:" + broker.amqpPort();
        url = Map.of("tcp", plain, "ssl", "ssl://127.0.0.1:" + broker.tlsPort(), "failover", "failover://" + plain)
                .get(transport);
    }

    private Connection connect() throws Exception {
        return factory().createConnection("ann", Credentials.PASSWORD);
    }

    private ConnectionFactory factory() throws Exception {
        ActiveMQSslConnectionFactory factory = new ActiveMQSslConnectionFactory(url);
        factory.setKeyAndTrustManagers(null, credentials.trust(), null);
        return factory;
    }

    private ActiveMQXASslConnectionFactory xaFactory() throws Exception {
        ActiveMQXASslConnectionFactory factory = new ActiveMQXASslConnectionFactory(url);
        factory.setKeyAndTrustManagers(null, credentials.trust(), null);
        return factory;
    }

    private static void send(Session session, Destination destination, String text) throws JMSException {
        session.createProducer(destination).send(session.createTextMessage(text));
    }

    private static Message receive(MessageConsumer consumer) throws JMSException {
        Message message = consumer.receive(PATIENCE_MILLIS);
        assertNotNull(message, () -> "no message arrived:\n" + broker.logTail());
        return message;
    }

    private static String text(MessageConsumer consumer) throws JMSException {
        return assertInstanceOf(TextMessage.class, receive(consumer)).getText();
    }

    /** Keeps what the client logs. */
    private static final class Warnings extends Handler {
        @Override
        public void publish(LogRecord line) {
            // On Java 17, 5.15 says this of every TLS socket before it connects.
            if (!line.getMessage().startsWith("Could not set property host")) {
                WARNINGS.add(line.getMessage());
            }
        }

        @Override
        public void flush() {
        }

        @Override
        public void close() {
        }
    }
}
