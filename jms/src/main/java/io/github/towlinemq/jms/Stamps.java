package io.github.towlinemq.jms;

import jakarta.jms.BytesMessage;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.qpid.jms.JmsConnection;
import org.apache.qpid.jms.message.JmsMessage;
import org.apache.qpid.jms.message.JmsMessageTransformation;
import org.apache.qpid.jms.message.facade.JmsMessageFacade;

/**
 * Puts the ordering group and the duplicate key on one connection's messages.
 *
 * <p>The stamps go on a copy. So the application's message can be read-only or another provider's, and carries no
 * stamp into its next send. A received message does carry stamps, which its key gives away: the key has a fixed start,
 * and ends in a hash of the group that was stamped with it. The broker marks such a key as spent when it delivers it,
 * and leaves both ends as they are.
 */
final class Stamps {
    static final String GROUP = "JBM_ORDERING_GROUP_ID";
    private static final String KEY = "_AMQ_DUPL_ID";
    private static final String KEY_START = "towline-jms:";
    private static final String GO_KEY_START = "towline-go:";

    private final JmsConnection connection;
    private final String factoryGroup;
    private final boolean generateGroups;
    private final String keyPrefix = KEY_START + UUID.randomUUID() + ":";
    private final AtomicLong keyCount = new AtomicLong();

    Stamps(JmsConnection connection, String factoryGroup, boolean generateGroups) {
        this.connection = connection;
        this.factoryGroup = factoryGroup;
        this.generateGroups = generateGroups;
    }

    static String generateGroup() {
        return UUID.randomUUID().toString();
    }

    static String checkGroup(String name) {
        if (name != null && name.isEmpty()) {
            throw new IllegalArgumentException("an ordering group's name cannot be empty; null means no group");
        }
        return name;
    }

    /** Returns the group that the factory gives a new producer, or null. */
    String initialGroup() {
        return factoryGroup == null && generateGroups ? generateGroup() : factoryGroup;
    }

    /** Returns a copy with the group's stamps in place of any old ones, or null if there is nothing to change. */
    StampedCopy apply(Message original, String group) throws JMSException {
        Object key = original.getObjectProperty(KEY);
        boolean stampedBefore = key instanceof String text && text.startsWith(KEY_START);
        if (group == null && !stampedBefore) {
            return null;
        }
        JmsMessage copy = copyOf(original);
        JmsMessageFacade properties = copy.getFacade();
        if (group == null) {
            boolean groupIsStamp = key.toString().endsWith(keyEnd(properties.getProperty(GROUP)));
            remove(properties, groupIsStamp ? Set.of(KEY, GROUP) : Set.of(KEY));
        } else {
            properties.setProperty(GROUP, group);
            // Only a key that the application chose for this send stands. A received message's is its sender's.
            boolean generated = stampedBefore || (key instanceof String text && text.startsWith(GO_KEY_START));
            if (key == null || generated || copy.isReadOnlyProperties()) {
                properties.setProperty(KEY, keyPrefix + keyCount.incrementAndGet() + keyEnd(group));
            }
        }
        return new StampedCopy(original, copy);
    }

    /** Copies a message. One of Qpid JMS's own shares its body, and keeps what JMS cannot see, such as annotations. */
    private JmsMessage copyOf(Message original) throws JMSException {
        if (!(original instanceof JmsMessage own)) {
            return JmsMessageTransformation.transformMessage(connection, original);
        }
        if (own instanceof BytesMessage bytes) {
            // Copying ends the writing of the body, as sending does, and the message has to know.
            bytes.reset();
        }
        return own.copy();
    }

    private static String keyEnd(Object group) {
        return ":" + Integer.toHexString(Objects.hashCode(group));
    }

    /** JMS can remove properties only all at once. */
    private static void remove(JmsMessageFacade properties, Set<String> names) throws JMSException {
        Map<String, Object> kept = new LinkedHashMap<>();
        for (String name : properties.getPropertyNames()) {
            if (!names.contains(name)) {
                kept.put(name, properties.getProperty(name));
            }
        }
        properties.clearProperties();
        for (Map.Entry<String, Object> property : kept.entrySet()) {
            properties.setProperty(property.getKey(), property.getValue());
        }
    }
}
