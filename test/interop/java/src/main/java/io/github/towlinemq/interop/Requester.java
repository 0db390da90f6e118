package io.github.towlinemq.interop;

import jakarta.jms.BytesMessage;
import jakarta.jms.DeliveryMode;
import jakarta.jms.Destination;
import jakarta.jms.JMSConsumer;
import jakarta.jms.JMSContext;
import jakarta.jms.JMSException;
import jakarta.jms.JMSProducer;
import jakarta.jms.MapMessage;
import jakarta.jms.Message;
import jakarta.jms.StreamMessage;
import jakarta.jms.TemporaryQueue;
import jakarta.jms.TextMessage;
import jakarta.jms.Topic;
import java.util.Arrays;
import java.util.List;

/**
 * Sends a request of each body type to the queue "requests", prints each reply, and thanks its sender. The suite's
 * stomp_test.go plays the other side.
 */
public final class Requester {
    private static final int PRIORITY = 7;
    private static final long HOUR_MILLIS = 3_600_000;

    private Requester() {
    }

    /** Takes the broker's HOST:PORT, and the number of replies. */
    public static void main(String[] arguments) throws JMSException {
        try (JMSContext context = Clients.factory(System.getProperty("client"), arguments[0]).createContext()) {
            TemporaryQueue replies = context.createTemporaryQueue();
            JMSProducer producer = context.createProducer()
                    .setJMSReplyTo(replies)
                    .setJMSType("order")
                    .setJMSCorrelationID("order-7")
                    .setPriority(PRIORITY)
                    .setTimeToLive(HOUR_MILLIS)
                    .setProperty("JMSXGroupID", "customer-7");
            List<Message> requests = requests(context);
            for (Message request : requests) {
                producer.send(context.createQueue("requests"), request);
            }
            JMSConsumer consumer = context.createConsumer(replies);
            for (int left = Integer.parseInt(arguments[1]); left > 0; left--) {
                Message reply = consumer.receive();
                System.out.println(describe(reply, requests.get(0)));
                context.createProducer().send(reply.getJMSReplyTo(), "thanks");
            }
        }
    }

    private static List<Message> requests(JMSContext context) throws JMSException {
        BytesMessage bytes = context.createBytesMessage();
        bytes.writeBytes(new byte[] {0, 1, -1});
        MapMessage map = context.createMapMessage();
        map.setString("item", "rope");
        map.setInt("count", 2);
        map.setBoolean("urgent", true);
        StreamMessage stream = context.createStreamMessage();
        stream.writeString("rope");
        stream.writeLong(2);
        stream.writeDouble(1.5);
        return List.of(context.createTextMessage("some rope"), bytes, map, stream);
    }

    private static String describe(Message reply, Message request) throws JMSException {
        String body = reply instanceof TextMessage text
                ? "text " + text.getText()
                : "bytes " + Arrays.toString(reply.getBody(byte[].class));
        return String.join(", ",
                body,
                request.getJMSMessageID().equals(reply.getJMSCorrelationID()) ? "correlated" : "uncorrelated",
                reply.getJMSDeliveryMode() == DeliveryMode.PERSISTENT ? "persistent" : "non-persistent",
                "type " + reply.getJMSType(),
                "priority " + reply.getJMSPriority(),
                "expiration " + reply.getJMSExpiration(),
                "group " + reply.getStringProperty("JMSXGroupID"),
                "count " + reply.getIntProperty("count"),
                "reply to " + describe(reply.getJMSReplyTo()));
    }

    private static String describe(Destination destination) {
        if (destination instanceof TemporaryQueue) {
            return "a temporary queue";
        }
        return destination instanceof Topic ? "a topic" : "a queue";
    }
}
