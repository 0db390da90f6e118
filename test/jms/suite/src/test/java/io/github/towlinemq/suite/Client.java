package io.github.towlinemq.suite;

import static io.github.towlinemq.suite.Checks.PATIENCE_MILLIS;
import static jakarta.jms.Session.AUTO_ACKNOWLEDGE;

import jakarta.jms.Connection;
import jakarta.jms.ConnectionFactory;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Queue;
import jakarta.jms.Topic;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.activemq.ActiveMQConnection;
import org.apache.activemq.ActiveMQMessageConsumer;
import org.apache.activemq.ActiveMQMessageProducer;
import org.apache.activemq.ActiveMQSession;
import org.apache.activemq.AsyncCallback;
import org.apache.activemq.RedeliveryPolicy;
import org.apache.activemq.command.ActiveMQQueue;
import org.apache.activemq.command.ActiveMQTopic;
import org.apache.qpid.jms.JmsConnectionFactory;
import org.apache.qpid.jms.JmsQueue;
import org.apache.qpid.jms.JmsTopic;
import org.apache.qpid.jms.message.JmsMessageSupport;

/** A JMS client, and what each does in its own way. Tests name options as Qpid JMS does. */
enum Client {
    /** Qpid JMS, over AMQP. */
    QPID {
        @Override
        ConnectionFactory factory(int port, boolean failover, String... options) {
            String address = "amqp://127.0.0.1:" + port;
            String start = failover ? "failover:(" + address + ")?failover.maxReconnectDelay=100&"
                    : address + "?amqp.drainTimeout=" + PATIENCE_MILLIS + "&";
            return new JmsConnectionFactory(start + BrokerTest.TIMEOUTS + joined(Stream.of(options)));
        }

        @Override
        Queue queue(String name) {
            return new JmsQueue(name);
        }

        @Override
        Topic topic(String name) {
            return new JmsTopic(name);
        }

        @Override
        int sessionMode(int mode) {
            return mode;
        }

        @Override
        void delay(MessageProducer producer, Message message, long millis) throws JMSException {
            producer.setDeliveryDelay(millis);
        }

        @Override
        void sendAsync(MessageProducer producer, Message message, Completion completion) throws JMSException {
            producer.send(message, completion);
        }

        @Override
        Message poll(MessageConsumer consumer) throws JMSException {
            // The client drains the link before it returns null.
            return consumer.receiveNoWait();
        }

        @Override
        void reject(MessageConsumer consumer, Message message) throws JMSException {
            Checks.settle(message, JmsMessageSupport.REJECTED);
        }

        @Override
        void roundTrip(Connection connection) throws JMSException {
            connection.createSession(AUTO_ACKNOWLEDGE).close();
        }
    },

    /** ActiveMQ's own client, over OpenWire. */
    ACTIVEMQ {
        @Override
        ConnectionFactory factory(int port, boolean failover, String... options) {
            return ActiveMq.factory(port, failover, options);
        }

        @Override
        Queue queue(String name) {
            return new ActiveMQQueue(name);
        }

        @Override
        Topic topic(String name) {
            return new ActiveMQTopic(name);
        }

        @Override
        int sessionMode(int mode) {
            return mode == BrokerTest.INDIVIDUAL_ACKNOWLEDGE ? ActiveMQSession.INDIVIDUAL_ACKNOWLEDGE : mode;
        }

        @Override
        void delay(MessageProducer producer, Message message, long millis) throws JMSException {
            if (millis > 0) {
                message.setLongProperty("AMQ_SCHEDULED_DELAY", millis);
            }
        }

        @Override
        void sendAsync(MessageProducer producer, Message message, Completion completion) throws JMSException {
            ((ActiveMQMessageProducer) producer).send(message, new AsyncCallback() {
                @Override
                public void onSuccess() {
                    completion.onCompletion(message);
                }

                @Override
                public void onException(JMSException failure) {
                    completion.onException(message, failure);
                }
            });
        }

        @Override
        Message poll(MessageConsumer consumer) throws JMSException {
            return ActiveMq.poll((ActiveMQMessageConsumer) consumer);
        }

        @Override
        void reject(MessageConsumer consumer, Message message) throws JMSException {
            RedeliveryPolicy never = new RedeliveryPolicy();
            never.setMaximumRedeliveries(0);
            ((ActiveMQMessageConsumer) consumer).setRedeliveryPolicy(never);
            ((ActiveMQMessageConsumer) consumer).rollback();
        }

        @Override
        void roundTrip(Connection connection) throws JMSException {
            ActiveMq.roundTrip((ActiveMQConnection) connection);
        }
    };

    /** Returns the client of this run, which the system property towline.client names. */
    static Client current() {
        return valueOf(System.getProperty("towline.client", "QPID"));
    }

    /** Returns the client that made a consumer or a producer, since some tests use both. */
    static Client of(Object made) {
        return made instanceof ActiveMQMessageConsumer || made instanceof ActiveMQMessageProducer ? ACTIVEMQ : QPID;
    }

    static String joined(Stream<String> options) {
        return options.map(option -> "&" + option).collect(Collectors.joining());
    }

    abstract ConnectionFactory factory(int port, boolean failover, String... options);

    abstract Queue queue(String name);

    abstract Topic topic(String name);

    /** Returns the client's number for one of the suite's acknowledgement modes. */
    abstract int sessionMode(int mode);

    /** Sets the delivery delay of the producer's next message, which may be none. */
    abstract void delay(MessageProducer producer, Message message, long millis) throws JMSException;

    abstract void sendAsync(MessageProducer producer, Message message, Completion completion) throws JMSException;

    /** Returns the next message, or null as the broker's word that it has nothing to send. */
    abstract Message poll(MessageConsumer consumer) throws JMSException;

    /** Gives up the one unacknowledged message of a client-acknowledging session. */
    abstract void reject(MessageConsumer consumer, Message message) throws JMSException;

    /** Returns once the broker has read all that was sent on a connection. */
    abstract void roundTrip(Connection connection) throws JMSException;
}
