package io.github.towlinemq.suite;

import jakarta.jms.BytesMessage;
import jakarta.jms.DeliveryMode;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.SplittableRandom;

/** A message to send: a label that names it, headers, and a body that follows from the label. */
final class Draft {
    static final String ORDERING_GROUP = "JBM_ORDERING_GROUP_ID";
    static final String DUPLICATE_KEY = "_AMQ_DUPL_ID";

    private final String label;
    private final Map<String, Object> properties = new LinkedHashMap<>();
    private int deliveryMode = DeliveryMode.PERSISTENT;
    private int priority = Message.DEFAULT_PRIORITY;
    private long timeToLiveMillis;
    private long delayMillis;
    private int size = -1;

    private Draft(String label) {
        this.label = label;
    }

    static Draft draft(String label) {
        return new Draft(label);
    }

    /** Returns a draft in the message group that its label names without the final digits: A2 is in A. */
    static Draft grouped(String label) {
        return draft(label).with("JMSXGroupID", groupOf(label));
    }

    /** Returns a draft in the ordering group that its label names without the final digits. */
    static Draft ordered(String label) {
        return draft(label).with(ORDERING_GROUP, groupOf(label));
    }

    static String groupOf(String label) {
        return label.replaceFirst("\\d+$", "");
    }

    /** Returns the body for a label. It does not repeat, so a misplaced or swapped piece shows. */
    static byte[] body(String label, int size) {
        byte[] body = new byte[size];
        new SplittableRandom(label.hashCode()).nextBytes(body);
        return body;
    }

    Draft with(String name, Object value) {
        properties.put(name, value);
        return this;
    }

    Draft closingItsGroup() {
        return with("JMSXGroupSeq", -1);
    }

    Draft nonPersistent() {
        deliveryMode = DeliveryMode.NON_PERSISTENT;
        return this;
    }

    Draft priority(int value) {
        priority = value;
        return this;
    }

    Draft timeToLive(long millis) {
        timeToLiveMillis = millis;
        return this;
    }

    Draft delay(long millis) {
        delayMillis = millis;
        return this;
    }

    Draft size(int bytes) {
        size = bytes;
        return this;
    }

    /** Builds the message, and sets the producer up for it. */
    Message prepare(Session session, MessageProducer producer, int defaultSize) throws JMSException {
        int length = size < 0 ? defaultSize : size;
        BytesMessage message = session.createBytesMessage();
        message.writeBytes(body(label, length));
        message.setStringProperty("label", label);
        message.setIntProperty("length", length);
        for (Map.Entry<String, Object> property : properties.entrySet()) {
            message.setObjectProperty(property.getKey(), property.getValue());
        }
        producer.setDeliveryMode(deliveryMode);
        producer.setPriority(priority);
        producer.setTimeToLive(timeToLiveMillis);
        Client.of(producer).delay(producer, message, delayMillis);
        return message;
    }
}
