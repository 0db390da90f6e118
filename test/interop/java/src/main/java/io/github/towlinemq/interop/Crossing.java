package io.github.towlinemq.interop;

import static java.nio.charset.StandardCharsets.UTF_8;

import jakarta.jms.Connection;
import jakarta.jms.DeliveryMode;
import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import jakarta.jms.Topic;
import java.io.PrintStream;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/**
 * Sends a message of each type from one of {@link Clients} to another. For each it prints two lines: all that
 * the sender shows of it, and all that the receiver does.
 */
public final class Crossing {
    private static final int PRIORITY = 7;

    private Crossing() {
    }

    /** Takes the broker's address, the sender, the receiver, and the sizes of bodies. */
    public static void main(String[] arguments) throws JMSException {
        PrintStream output = new PrintStream(System.out, true, UTF_8);
        try (Connection sender = Clients.factory(arguments[1], arguments[0]).createConnection();
                Connection receiver = Clients.factory(arguments[2], arguments[0]).createConnection()) {
            Session sending = sender.createSession(false, Session.AUTO_ACKNOWLEDGE);
            Session receiving = receiver.createSession(false, Session.AUTO_ACKNOWLEDGE);
            MessageProducer producer = sending.createProducer(sending.createQueue("crossing"));
            MessageConsumer consumer = receiving.createConsumer(receiving.createQueue("crossing"));
            receiver.start();
            for (String size : Arrays.copyOfRange(arguments, 3, arguments.length)) {
                for (String type : Samples.TYPES) {
                    output.println(send(sending, producer, type, Integer.parseInt(size)));
                    Message received = consumer.receive();
                    output.println(describeHead(received) + " " + Samples.describeBody(received));
                }
            }
        }
    }

    /** A message without a body also has no header that it can do without. */
    private static String send(Session session, MessageProducer producer, String type, int size) throws JMSException {
        Message message = Samples.make(session, type, size);
        if (size == 0) {
            producer.send(message, DeliveryMode.NON_PERSISTENT, 0, 0);
        } else {
            Samples.addProperties(message);
            message.setJMSType(Samples.PROSE);
            message.setJMSCorrelationID("text".equals(type) ? "ID:AMQP_ULONG:7" : Samples.PROSE);
            message.setJMSReplyTo("text".equals(type) ? session.createTopic("größe") : session.createQueue("replies"));
            message.setStringProperty("JMSXGroupID", "customer 🙂");
            message.setIntProperty("JMSXGroupSeq", size);
            // Otherwise Qpid JMS adds a time to live, which the broker counts from the end of a slow upload.
            message.setLongProperty("JMS_AMQP_TTL", 0);
            producer.send(message, DeliveryMode.PERSISTENT, PRIORITY, Duration.ofHours(1).toMillis());
        }
        return describeHead(message) + " " + Samples.describeBody(message);
    }

    static String describeHead(Message message) throws JMSException {
        List<Object> headers = new ArrayList<>(Arrays.asList(
                message.getJMSMessageID(), message.getJMSCorrelationID(), message.getJMSType(),
                describe(message.getJMSDestination()), describe(message.getJMSReplyTo()),
                message.getJMSDeliveryMode(), message.getJMSPriority(), message.getJMSRedelivered(),
                message.getJMSTimestamp(), message.getJMSExpiration()));
        String group = message.getStringProperty("JMSXGroupID");
        if (group != null) {
            headers.addAll(List.of(group, message.getIntProperty("JMSXGroupSeq")));
        }
        for (String name : Samples.names(message.getPropertyNames())) {
            if (!name.startsWith("JMS")) {
                headers.addAll(Arrays.asList(name, message.getObjectProperty(name)));
            }
        }
        return headers.stream().map(Samples::show).toList().toString();
    }

    private static String describe(Destination destination) throws JMSException {
        if (destination instanceof Queue queue) {
            return "queue " + queue.getQueueName();
        }
        return destination instanceof Topic topic ? "topic " + topic.getTopicName() : null;
    }
}
