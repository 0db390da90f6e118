package io.github.towlinemq.interop;

import jakarta.jms.Connection;
import jakarta.jms.ConnectionFactory;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import jakarta.jms.TransactionRolledBackException;
import java.io.IOException;
import java.io.OutputStream;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.util.List;
import org.apache.activemq.ActiveMQConnectionFactory;
import org.apache.activemq.ActiveMQSession;
import org.apache.qpid.jms.JmsConnectionFactory;

/** Works through a failover URL. The cluster suite's jms_test.go and history_test.go describe the lines. */
public final class Failover {
    private static final int GROUPS = 5;
    private static final long PACE_MILLIS = 2;
    private static final PrintStream OUTPUT = new PrintStream(System.out, true, StandardCharsets.UTF_8);

    private Failover() {
    }

    /** One client's work, in its own session. */
    private interface Work {
        void run(Session session) throws JMSException, InterruptedException;
    }

    /** Works until standard input ends, and fails if a failover lets anything but a rollback through. */
    public static void main(String[] arguments) throws IOException, JMSException {
        ConnectionFactory factory = arguments[0].contains("amqp://") ? new JmsConnectionFactory(arguments[0])
                : new ActiveMQConnectionFactory(arguments[0]);
        for (Work work : List.<Work>of(Failover::move, Failover::transact)) {
            start(factory, Session.SESSION_TRANSACTED, work);
        }
        for (Work work : List.<Work>of(session -> produce(session, "moved", "inbox", "JBM_ORDERING_GROUP_ID"),
                session -> produce(session, "grouped", "grouped", "JMSXGroupID"), Failover::consume)) {
            start(factory, Session.CLIENT_ACKNOWLEDGE, work);
        }
        System.in.transferTo(OutputStream.nullOutputStream());
        System.exit(0);
    }

    private static void start(ConnectionFactory factory, int mode, Work work) throws JMSException {
        Connection connection = factory.createConnection();
        connection.start();
        Session session = connection.createSession(mode);
        new Thread(() -> {
            try {
                work.run(session);
            } catch (JMSException | InterruptedException | RuntimeException failure) {
                failure.printStackTrace();
                System.exit(1);
            }
        }).start();
    }

    private static Message message(Session session, String label) throws JMSException {
        Message message = session.createMessage();
        message.setJMSType(label);
        return message;
    }

    private static void produce(Session session, String kind, String queue, String groupProperty)
            throws JMSException, InterruptedException {
        MessageProducer producer = session.createProducer(session.createQueue(queue));
        for (int number = 1; ; number++) {
            String group = kind + "/" + number % GROUPS;
            String label = group + "/" + number;
            Message message = message(session, label);
            message.setStringProperty(groupProperty, group);
            if (!(session instanceof ActiveMQSession)) {
                // The broker knows the resends of ActiveMQ's client without a key.
                message.setStringProperty("_AMQ_DUPL_ID", label);
            }
            OUTPUT.println("unknown " + label);
            producer.send(message);
            OUTPUT.println("confirmed " + label);
            Thread.sleep(PACE_MILLIS);
        }
    }

    private static void consume(Session session) throws JMSException {
        MessageConsumer consumer = session.createConsumer(session.createQueue("grouped"));
        while (true) {
            Message message = consumer.receive();
            OUTPUT.println("saw " + message.getJMSType() + " " + message.getJMSRedelivered());
            message.acknowledge();
        }
    }

    private static void move(Session session) throws JMSException {
        MessageConsumer consumer = session.createConsumer(session.createQueue("inbox"));
        MessageProducer producer = session.createProducer(session.createQueue("outbox"));
        while (true) {
            Message moved = message(session, consumer.receive().getJMSType());
            try {
                producer.send(moved);
                commits(session);
            } catch (jakarta.jms.IllegalStateException markedForRollback) {
                // ActiveMQ's client refuses to send in a transaction that had received before a failover.
                session.rollback();
            }
        }
    }

    private static void transact(Session session) throws JMSException, InterruptedException {
        MessageProducer producer = session.createProducer(null);
        for (int count = 1; ; count++) {
            String first = "atomic/" + count + "/1";
            String second = "atomic/" + count + "/2";
            OUTPUT.println("unknown " + first + " " + second);
            producer.send(session.createQueue("left"), message(session, first));
            producer.send(session.createQueue("right"), message(session, second));
            if (commits(session)) {
                OUTPUT.println("confirmed " + first + " " + second);
            }
            Thread.sleep(PACE_MILLIS);
        }
    }

    /** Each client also reports a rollback for a commit whose answer was lost. */
    private static boolean commits(Session session) throws JMSException {
        try {
            session.commit();
            return true;
        } catch (TransactionRolledBackException inDoubt) {
            return false;
        }
    }
}
