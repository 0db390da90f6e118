package io.github.towlinemq.jms;

import jakarta.jms.JMSException;
import jakarta.jms.Message;

/**
 * What both kinds of producer share: the ordering group.
 *
 * @param <T> the kind of producer
 */
abstract class ProducerWrapper<T> extends Wrapper<T> implements OrderingProducer {
    private final Stamps stamps;
    private volatile String group;

    ProducerWrapper(T producer, Stamps stamps, String group) {
        super(producer);
        this.stamps = stamps;
        this.group = group;
    }

    @Override
    public final void setOrderingGroup() {
        group = Stamps.generateGroup();
    }

    @Override
    public final void setOrderingGroup(String name) {
        group = Stamps.checkGroup(name);
    }

    @Override
    public final String getOrderingGroup() {
        return group;
    }

    /** Returns what to send in a message's place, or null if the message goes as it is. */
    final StampedCopy stamp(Message message) throws JMSException {
        return message == null ? null : stamps.apply(message, group);
    }
}
