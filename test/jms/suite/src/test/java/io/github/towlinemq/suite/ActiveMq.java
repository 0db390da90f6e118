package io.github.towlinemq.suite;

import static io.github.towlinemq.suite.Checks.await;
import static org.junit.jupiter.api.Assertions.assertNull;

import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import java.lang.reflect.Field;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.apache.activemq.ActiveMQConnection;
import org.apache.activemq.ActiveMQConnectionFactory;
import org.apache.activemq.ActiveMQMessageConsumer;
import org.apache.activemq.ActiveMQSession;
import org.apache.activemq.ActiveMQXAConnectionFactory;
import org.apache.activemq.command.ActiveMQQueue;
import org.apache.activemq.command.ConsumerControl;
import org.apache.activemq.command.FlushCommand;
import org.apache.activemq.command.MessagePull;

/** The suite's settings for ActiveMQ's client, and the questions to the broker for which that has no JMS call. */
final class ActiveMq {
    private static final Map<String, String> OPTIONS = Map.of(
            "jms.forceSyncSend", "jms.alwaysSyncSend",
            "jms.localMessageExpiry", "jms.consumerExpiryCheckEnabled",
            "jms.redeliveryPolicy.maxRedeliveries", "jms.redeliveryPolicy.maximumRedeliveries",
            "amqp.idleTimeout", "wireFormat.maxInactivityDuration");

    private ActiveMq() {
    }

    /** Returns a factory with the default settings, except that it redelivers and reconnects without a long wait. */
    static ActiveMQXAConnectionFactory xaFactory(int port, boolean failover, String... options) {
        return new ActiveMQXAConnectionFactory(url(port, failover, options));
    }

    /** Returns a factory like that of {@link #xaFactory}, for local transactions. */
    static ActiveMQConnectionFactory factory(int port, boolean failover, String... options) {
        ActiveMQConnectionFactory factory = new ActiveMQConnectionFactory(url(port, failover, options));
        factory.setTrustedPackages(List.of("java.time"));
        return factory;
    }

    /**
     * Asks the broker for a message. The client's receiveNoWait looks only at what it has prefetched, so the
     * consumer has no prefetch for the length of one pull.
     */
    static Message poll(ActiveMQMessageConsumer consumer) throws JMSException {
        Message message = consumer.receiveNoWait();
        if (message != null || consumer.getPrefetchNumber() == 0) {
            return message;
        }
        ActiveMQSession session = sessionOf(consumer);
        setPrefetch(session, consumer, 0);
        // The answer to another consumer's pull comes through the session behind all earlier dispatches.
        try (MessageConsumer idle = session.createConsumer(new ActiveMQQueue("empty?consumer.prefetchSize=0"))) {
            assertNull(idle.receiveNoWait());
        }
        message = consumer.receiveNoWait();
        if (message == null) {
            MessagePull pull = new MessagePull();
            pull.setConsumerId(consumer.getConsumerId());
            pull.setTimeout(-1);
            session.asyncSendPacket(pull);
            message = consumer.receive();
        }
        setPrefetch(session, consumer, consumer.getPrefetchNumber());
        return message;
    }

    static void roundTrip(ActiveMQConnection connection) throws JMSException {
        connection.syncSendPacket(new FlushCommand());
    }

    /** Waits until the client holds this many messages that the application has not had. */
    static void awaitPrefetched(MessageConsumer consumer, int count) throws Exception {
        await(count + " are prefetched", () -> ((ActiveMQMessageConsumer) consumer).getMessageSize() == count);
    }

    private static String url(int port, boolean failover, String... options) {
        String address = "tcp://127.0.0.1:" + port;
        // The client always checks selectors.
        Stream<String> translated = Stream.of(options).filter(option -> !option.startsWith("jms.validateSelector"))
                .map(option -> option.split("=", 2))
                .map(parts -> OPTIONS.getOrDefault(parts[0], parts[0]) + "=" + parts[1]);
        return (failover ? "failover:(" + address + ")?maxReconnectDelay=100&" : address + "?")
                + "jms.redeliveryPolicy.initialRedeliveryDelay=0&jms.redeliveryPolicy.redeliveryDelay=0"
                + Client.joined(translated);
    }

    private static void setPrefetch(ActiveMQSession session, ActiveMQMessageConsumer consumer, int prefetch)
            throws JMSException {
        ConsumerControl control = new ConsumerControl();
        control.setConsumerId(consumer.getConsumerId());
        control.setPrefetch(prefetch);
        session.syncSendPacket(control);
    }

    private static ActiveMQSession sessionOf(ActiveMQMessageConsumer consumer) {
        try {
            Field session = ActiveMQMessageConsumer.class.getDeclaredField("session");
            session.setAccessible(true);
            return (ActiveMQSession) session.get(consumer);
        } catch (ReflectiveOperationException changed) {
            throw new AssertionError(changed);
        }
    }
}
