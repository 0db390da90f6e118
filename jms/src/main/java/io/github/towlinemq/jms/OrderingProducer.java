package io.github.towlinemq.jms;

/**
 * The ordering group of a producer. Every {@link jakarta.jms.MessageProducer} and {@link jakarta.jms.JMSProducer} that
 * comes from a {@link TowlineConnectionFactory} can be cast to this interface.
 *
 * <p>The broker delivers the messages of one ordering group in the order sent, each once the one before it is
 * finished. A producer starts with its factory's setting, and each setter here overrides that.
 */
public interface OrderingProducer {
    /** Puts later sends into a new ordering group with a generated, unique name. */
    void setOrderingGroup();

    /**
     * Puts later sends into the named ordering group, which other producers may share.
     *
     * @param name the group's name, or null to stop stamping a group on messages
     * @throws IllegalArgumentException if the name is empty
     */
    void setOrderingGroup(String name);

    /**
     * Returns the group that this producer stamps on its messages.
     *
     * @return the group's name, or null if there is none
     */
    String getOrderingGroup();
}
