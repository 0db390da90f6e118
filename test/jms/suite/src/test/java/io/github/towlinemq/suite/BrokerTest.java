package io.github.towlinemq.suite;

import static io.github.towlinemq.suite.Checks.browse;
import static io.github.towlinemq.suite.Client.ACTIVEMQ;
import static io.github.towlinemq.suite.Client.QPID;
import static jakarta.jms.Session.AUTO_ACKNOWLEDGE;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.junit.jupiter.api.Assumptions.assumeFalse;

import io.github.towlinemq.harness.Broker;
import jakarta.jms.Connection;
import jakarta.jms.ConnectionFactory;
import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.JMSRuntimeException;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import jakarta.jms.Topic;
import java.io.IOException;
import java.io.InputStream;
import java.nio.charset.StandardCharsets;
import java.util.Deque;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.ConcurrentLinkedDeque;
import java.util.stream.Stream;
import org.apache.qpid.jms.JmsConnectionFactory;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.extension.AfterTestExecutionCallback;
import org.junit.jupiter.api.extension.BeforeEachCallback;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.api.extension.ExtensionContext;

/**
 * The base of the suite: a broker, destinations that no other test uses, and connections that are closed afterwards.
 * Tests share one broker unless they ask for their own. Maven runs the suite once for each {@link Client}.
 */
@ExtendWith(BrokerTest.Fixture.class)
abstract class BrokerTest {
    static final Client CLIENT = Client.current();
    static final String NO_PREFETCH = "jms.prefetchPolicy.all=0";
    static final String PREFETCH_ONE = "jms.prefetchPolicy.all=1";
    static final String BROKER_CHECKS_SELECTORS = "jms.validateSelector=false";
    /** Keeps the client from dropping expired messages, which would hide a broker that delivers them. */
    static final String NO_LOCAL_EXPIRY = "jms.localMessageExpiry=false";
    static final int INDIVIDUAL_ACKNOWLEDGE = 101;
    /** Qpid JMS otherwise waits for ever for a broker that does not answer. */
    static final String TIMEOUTS = "jms.requestTimeout=" + Checks.PATIENCE_MILLIS
            + "&jms.sendTimeout=" + Checks.PATIENCE_MILLIS + "&jms.closeTimeout=" + Checks.PATIENCE_MILLIS;

    private final String test = "t" + UUID.randomUUID().toString().replace("-", "");
    private final Deque<AutoCloseable> resources = new ConcurrentLinkedDeque<>();
    private final Map<Destination, Sender> senders = new HashMap<>();
    private Broker broker;
    private Connection defaultConnection;
    private int bodySize = 32;

    final Broker broker() {
        return broker;
    }

    final Operator operator() {
        return new Operator(broker);
    }

    final void useBodySize(int bytes) {
        bodySize = bytes;
    }

    /** Gives this test a broker that it may kill, with the suite's policies and the given lines under [limits]. */
    final void useOwnBroker(String... limits) throws Exception {
        broker = closing(new Broker("[limits]\n" + String.join("\n", limits) + "\n" + policies()));
    }

    /** Kills the test's own broker and starts it again. Earlier connections are dead. */
    final void crashAndRestart() throws Exception {
        assertTrue(resources.contains(broker), "the shared broker must not be killed");
        broker.crashAndRestart();
        defaultConnection = null;
        senders.clear();
    }

    /** Returns a name that no other test uses. */
    final String unique(String prefix) {
        return prefix + "." + test;
    }

    final Queue queue() {
        return queue("plain");
    }

    /** Returns this test's queue under the policy that towline.toml has for the prefix. */
    final Queue queue(String prefix) {
        return CLIENT.queue(unique(prefix));
    }

    final Topic topic() {
        return topic("topic");
    }

    final Topic topic(String prefix) {
        return CLIENT.topic(unique(prefix));
    }

    final Wire wire() throws IOException {
        return closing(new Wire(broker));
    }

    /** Returns a URL for Qpid JMS, as does {@link #failoverUrl}. */
    final String url(String... options) {
        return withOptions(broker.amqpUrl() + "?amqp.drainTimeout=" + Checks.PATIENCE_MILLIS + "&", options);
    }

    final String failoverUrl(Wire wire, String... options) {
        return withOptions("failover:(" + wire.url() + ")?failover.maxReconnectDelay=100&", options);
    }

    final Connection connect(String... options) throws JMSException {
        return connect(CLIENT.factory(broker.amqpPort(), false, options));
    }

    final Connection connect(Wire wire, String... options) throws JMSException {
        return connect(CLIENT.factory(wire.port(), false, options));
    }

    final Connection connectWithFailover(Wire wire, String... options) throws JMSException {
        return connect(CLIENT.factory(wire.port(), true, options));
    }

    final Connection connect(ConnectionFactory factory) throws JMSException {
        Connection connection = closing(factory.createConnection());
        connection.start();
        return connection;
    }

    final Connection connectAs(String clientId) throws JMSException {
        return connect("jms.clientID=" + unique(clientId));
    }

    /** Returns a session on a new connection with the options, or on the test's usual one if there are none. */
    final Session session(int mode, String... options) throws JMSException {
        if (options.length > 0) {
            return connect(options).createSession(CLIENT.sessionMode(mode));
        }
        return usualConnection().createSession(CLIENT.sessionMode(mode));
    }

    /** Returns an auto-acknowledging session of Qpid JMS, whichever client the run has. */
    final Session qpidSession() throws JMSException {
        return connect(new JmsConnectionFactory(url())).createSession(AUTO_ACKNOWLEDGE);
    }

    /** Returns once the broker has read all that was sent on the usual connection, a new consumer's credit too. */
    final void roundTrip() throws JMSException {
        CLIENT.roundTrip(usualConnection());
    }

    /**
     * Rolls back so that the broker's retry policy applies, and returns the consumer for the next attempt.
     * ActiveMQ's client tries again by itself for as long as its consumer is open.
     */
    final MessageConsumer rollBackToBroker(Session session, MessageConsumer consumer, Destination source)
            throws JMSException {
        session.rollback();
        if (CLIENT == QPID) {
            return consumer;
        }
        consumer.close();
        return session.createConsumer(source);
    }

    /** Returns an auto-acknowledging consumer in a session of its own. */
    final MessageConsumer consumer(Destination destination) throws JMSException {
        return consumer(destination, AUTO_ACKNOWLEDGE);
    }

    final MessageConsumer consumer(Destination destination, int mode, String... options) throws JMSException {
        return session(mode, options).createConsumer(destination);
    }

    final MessageConsumer selecting(Destination destination, String selector) throws JMSException {
        assumeFalse(CLIENT == ACTIVEMQ && selector.matches("(tag|sql92|jms):.*|.* CONTAINS .*"),
                "ActiveMQ's client refuses this dialect before the broker sees it");
        return session(AUTO_ACKNOWLEDGE, BROKER_CHECKS_SELECTORS).createConsumer(destination, selector);
    }

    /** Returns a consumer of this test's messages in a queue that tests share. */
    final MessageConsumer ownMessagesIn(String queue) throws JMSException {
        return session(AUTO_ACKNOWLEDGE).createConsumer(CLIENT.queue(queue), "test = '" + test + "'");
    }

    final MessageConsumer deadLetters() throws JMSException {
        return ownMessagesIn("DLQ");
    }

    final List<String> contents(Queue queue) throws JMSException {
        try (Session session = session(AUTO_ACKNOWLEDGE)) {
            return browse(session.createBrowser(queue));
        }
    }

    /** Returns a sender on the session, which is anonymous if the destination is null. */
    final Sender sender(Session session, Destination destination) throws JMSException {
        return new Sender(session, session.createProducer(destination), test, bodySize);
    }

    /** Returns the test's usual sender for a destination. Its non-persistent sends wait for the broker too. */
    final Sender sender(Destination destination) throws JMSException {
        if (!senders.containsKey(destination)) {
            senders.put(destination, sender(session(AUTO_ACKNOWLEDGE, "jms.forceSyncSend=true"), destination));
        }
        return senders.get(destination);
    }

    final void send(Destination destination, String... labels) throws JMSException {
        sender(destination).send(labels);
    }

    final void send(Destination destination, Draft... drafts) throws JMSException {
        sender(destination).send(drafts);
    }

    final <T extends AutoCloseable> T closing(T resource) {
        resources.push(resource);
        return resource;
    }

    @AfterEach
    final void closeResources() throws Exception {
        for (AutoCloseable resource : resources) {
            try {
                resource.close();
            } catch (JMSException | JMSRuntimeException lost) {
                // Tests cut connections on purpose, and a client can report that again on close.
            }
        }
    }

    private Connection usualConnection() throws JMSException {
        if (defaultConnection == null) {
            defaultConnection = connect();
        }
        return defaultConnection;
    }

    private static String withOptions(String start, String... options) {
        return start + TIMEOUTS + Client.joined(Stream.of(options));
    }

    private static String policies() throws IOException {
        try (InputStream file = BrokerTest.class.getResourceAsStream("/towline.toml")) {
            return new String(file.readAllBytes(), StandardCharsets.UTF_8);
        }
    }

    /** Starts the shared broker on first use, and adds the broker's log to a failure. */
    static final class Fixture implements BeforeEachCallback, AfterTestExecutionCallback {
        @Override
        public void beforeEach(ExtensionContext context) {
            ((BrokerTest) context.getRequiredTestInstance()).broker = context.getRoot()
                    .getStore(ExtensionContext.Namespace.GLOBAL)
                    .getOrComputeIfAbsent(Broker.class, key -> startShared(), Broker.class);
        }

        @Override
        public void afterTestExecution(ExtensionContext context) {
            Broker used = ((BrokerTest) context.getRequiredTestInstance()).broker;
            context.getExecutionException().ifPresent(failure -> {
                Exception log = new Exception("the broker's log:\n" + used.logTail());
                log.setStackTrace(new StackTraceElement[0]);
                failure.addSuppressed(log);
            });
        }

        private static Broker startShared() {
            try {
                return new Broker(policies());
            } catch (IOException | InterruptedException failure) {
                throw new IllegalStateException("cannot start the broker", failure);
            }
        }
    }
}
