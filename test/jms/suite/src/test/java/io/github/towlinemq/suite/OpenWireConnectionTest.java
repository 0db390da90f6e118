package io.github.towlinemq.suite;

import static io.github.towlinemq.suite.Checks.PATIENCE_MILLIS;
import static io.github.towlinemq.suite.Checks.assertMentions;
import static io.github.towlinemq.suite.Checks.assertRefused;
import static io.github.towlinemq.suite.Checks.expect;
import static io.github.towlinemq.suite.Draft.draft;
import static jakarta.jms.Session.AUTO_ACKNOWLEDGE;
import static jakarta.jms.Session.CLIENT_ACKNOWLEDGE;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertNotNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.github.towlinemq.harness.Broker;
import io.github.towlinemq.harness.Credentials;
import jakarta.jms.Connection;
import jakarta.jms.InvalidClientIDException;
import jakarta.jms.InvalidDestinationException;
import jakarta.jms.InvalidSelectorException;
import jakarta.jms.JMSException;
import jakarta.jms.JMSSecurityException;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Queue;
import jakarta.jms.ResourceAllocationException;
import jakarta.jms.Session;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import org.apache.activemq.ActiveMQConnection;
import org.apache.activemq.ActiveMQSslConnectionFactory;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Keep-alive, logins, TLS, and the classes of exceptions. */
class OpenWireConnectionTest extends ActiveMqTest {
    private static final String SHORT_INACTIVITY = "wireFormat.maxInactivityDuration=2000";

    @Test
    void aConnectionMayBeFirstUsedAfterTheHandshakeTimeout() throws Exception {
        Connection idle = closing(CLIENT.factory(broker().amqpPort(), false, SHORT_INACTIVITY).createConnection());
        MessageConsumer clock = consumer(queue(), AUTO_ACKNOWLEDGE, "wireFormat.maxInactivityDuration=0");
        send(queue(), draft("late").delay(13_000));
        assertNotNull(clock.receive(13_000 + PATIENCE_MILLIS));
        idle.start();
        send(queue("other"), "a");
        expect(idle.createSession().createConsumer(queue("other")), "a");
    }

    @Test
    void aSilentClientLosesItsMessages() throws Exception {
        send(queue(), "a");
        Session silent = session(CLIENT_ACKNOWLEDGE, SHORT_INACTIVITY, "useInactivityMonitor=false");
        expect(silent.createConsumer(queue()), "a");
        assertTrue(expect(consumer(queue()), "a").getJMSRedelivered());
    }

    @Test
    void loginsAndPermissionsApplyOverEveryTransport(@TempDir Path directory) throws Exception {
        Credentials credentials = new Credentials(directory);
        Broker locked = closing(new Broker(credentials.listener()
                + Credentials.user("ann", "send = 'open.#'", "consume = 'open.#'", "create = 'open.#'")));
        String tls = "ssl://127.0.0.1:" + locked.tlsPort();
        for (String url : List.of("tcp://127.0.0.1:" + locked.amqpPort(), tls, "failover:(" + tls + ")")) {
            ActiveMQSslConnectionFactory factory = new ActiveMQSslConnectionFactory(url);
            factory.setKeyAndTrustManagers(null, credentials.trust(), null);
            assertThrows(JMSSecurityException.class, () -> closing(factory.createConnection("ann", "wrong")).start());
            assertThrows(JMSSecurityException.class, () -> closing(factory.createConnection()).start());

            try (Connection connection = factory.createConnection("ann", Credentials.PASSWORD)) {
                connection.start();
                Session session = connection.createSession();
                assertMentions(assertThrows(JMSSecurityException.class, () -> session.createProducer(queue())), "send");
                assertThrows(JMSSecurityException.class, () -> sender(session, null).sendTo(topic(), draft("a")));
                assertThrows(JMSSecurityException.class, () -> session.createConsumer(queue()));
                sender(session, queue("open")).send(draft("small"), draft("large").size(1 << 20));
                expect(session.createConsumer(queue("open")), "small", "large");
            }
        }
    }

    @Test
    void aClientCertificateStandsInForThePassword(@TempDir Path brokerFiles, @TempDir Path deviceFiles)
            throws Exception {
        Credentials server = new Credentials(brokerFiles);
        Credentials device = new Credentials(deviceFiles);
        Broker locked = closing(new Broker(server.listener() + device.asClientAuthority()
                + Credentials.user("ann", "send = 'open.#'", "consume = 'open.#'", "create = 'open.#'")
                + "[[user]]\nname = 'device'\ncertificate_name = 'broker'\nroles = 'ann'\n"));
        String tls = "ssl://127.0.0.1:" + locked.tlsPort();
        for (String url : List.of(tls, "failover:(" + tls + ")")) {
            ActiveMQSslConnectionFactory bare = new ActiveMQSslConnectionFactory(url);
            bare.setKeyAndTrustManagers(null, server.trust(), null);
            assertThrows(JMSSecurityException.class, () -> closing(bare.createConnection()).start());

            ActiveMQSslConnectionFactory factory = new ActiveMQSslConnectionFactory(url);
            factory.setKeyAndTrustManagers(device.identity(), server.trust(), null);
            assertThrows(JMSSecurityException.class, () -> closing(factory.createConnection("ann", "wrong")).start());
            try (Connection connection = factory.createConnection()) {
                connection.start();
                Session session = connection.createSession();
                assertMentions(assertThrows(JMSSecurityException.class, () -> session.createProducer(queue())),
                        "device");
                sender(session, queue("open")).send("a");
                expect(session.createConsumer(queue("open")), "a");
            }
        }
    }

    @Test
    void optionsOfTheWireFormatAndTheConnectionChangeNoResult() throws Exception {
        for (String option : List.of("wireFormat.version=10", "wireFormat.sizePrefixDisabled=true",
                "wireFormat.tightEncodingEnabled=false", "wireFormat.cacheEnabled=false",
                "jms.watchTopicAdvisories=false", "jms.sendAcksAsync=false", "jms.dispatchAsync=false",
                "jms.disableTimeStampsByDefault=true", "jms.checkForDuplicates=false", "jms.exclusiveConsumer=true")) {
            Session session = session(AUTO_ACKNOWLEDGE, option);
            Queue replies = session.createTemporaryQueue();
            sender(session, replies).send(option);
            expect(session.createConsumer(replies), option);
        }
    }

    @Test
    void refusalsHaveTheirClassesAndLeaveTheConnectionOpen() throws Exception {
        ActiveMQConnection connection = (ActiveMQConnection) connectAs("client");
        BlockingQueue<JMSException> failures = failuresOf(connection);
        Session session = connection.createSession();
        assertThrows(InvalidDestinationException.class, () -> session.createConsumer(queue("manual")));
        assertThrows(InvalidDestinationException.class, () -> session.unsubscribe("unknown"));
        assertMentions(assertThrows(InvalidSelectorException.class,
                () -> session.createConsumer(queue(), "REGEX('(?=x)', a)")), "filter");
        assertThrows(ResourceAllocationException.class, () -> sender(session, queue("reject")).send("a", "b", "c"));
        assertThrows(InvalidClientIDException.class, () -> connectAs("client"));

        session.createDurableConsumer(topic(), "busy");
        assertRefused(() -> connection.createSession().createDurableConsumer(topic(), "busy"));
        assertRefused(() -> session.unsubscribe("busy"));
        expect(session.createConsumer(queue("reject")), "a", "b");
        assertEquals(List.of(), List.copyOf(failures));
    }

    @Test
    void aConsumerOfADeletedQueueIsClosedAndItsListenerIsToldWhy() throws Exception {
        Connection connection = connect();
        BlockingQueue<JMSException> failures = failuresOf(connection);
        MessageConsumer consumer = connection.createSession().createConsumer(queue());
        operator().run("queue", "delete", unique("plain"), "--yes");
        assertMentions(assertInstanceOf(InvalidDestinationException.class, next(failures)), "deleted");
        assertThrows(jakarta.jms.IllegalStateException.class, consumer::receiveNoWait);
    }
}
