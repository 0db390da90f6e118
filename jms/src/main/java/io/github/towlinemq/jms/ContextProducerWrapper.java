package io.github.towlinemq.jms;

import jakarta.jms.BytesMessage;
import jakarta.jms.CompletionListener;
import jakarta.jms.Destination;
import jakarta.jms.JMSContext;
import jakarta.jms.JMSException;
import jakarta.jms.JMSProducer;
import jakarta.jms.MapMessage;
import jakarta.jms.Message;
import java.io.Serializable;
import java.lang.reflect.Method;
import java.util.Map;
import org.apache.qpid.jms.exceptions.JmsExceptionSupport;

/** A {@link JMSProducer} that stamps what it sends. */
final class ContextProducerWrapper extends ProducerWrapper<JMSProducer> {
    private final JMSContext context;

    ContextProducerWrapper(JMSProducer producer, JMSContext context, Stamps stamps, String group) {
        super(producer, stamps, group);
        this.context = context;
    }

    @Override
    Object handle(Method method, Object[] arguments) throws Throwable {
        if (!method.getName().equals("send")) {
            return forward(method, arguments);
        }
        try {
            send((Destination) arguments[0], toMessage(method.getParameterTypes()[1], arguments[1]));
        } catch (JMSException failure) {
            throw JmsExceptionSupport.createRuntimeException(failure);
        }
        return target();
    }

    private void send(Destination destination, Message message) throws JMSException {
        JMSProducer producer = target();
        StampedCopy copy = stamp(message);
        if (copy == null) {
            producer.send(destination, message);
            return;
        }
        // A JMSProducer's properties overwrite its message's, so one that names a group must give way to the stamp.
        Object groupProperty = producer.getObjectProperty(Stamps.GROUP);
        boolean overridden = getOrderingGroup() != null && producer.propertyExists(Stamps.GROUP);
        CompletionListener listener = producer.getAsync();
        try {
            if (overridden) {
                producer.setProperty(Stamps.GROUP, getOrderingGroup());
            }
            producer.setAsync(copy.reportingTo(listener)).send(destination, copy.message());
        } finally {
            producer.setAsync(listener);
            if (overridden) {
                producer.setProperty(Stamps.GROUP, groupProperty);
            }
        }
        copy.returnHeaders();
    }

    /** Makes the message for a form of send. The declared type decides, since a body may be null. */
    private Message toMessage(Class<?> declared, Object body) throws JMSException {
        if (declared == Message.class) {
            return (Message) body;
        }
        if (declared == String.class) {
            return context.createTextMessage((String) body);
        }
        if (declared == byte[].class) {
            BytesMessage message = context.createBytesMessage();
            if (body != null) {
                message.writeBytes((byte[]) body);
            }
            return message;
        }
        if (declared == Map.class) {
            MapMessage message = context.createMapMessage();
            if (body != null) {
                for (Map.Entry<?, ?> entry : ((Map<?, ?>) body).entrySet()) {
                    message.setObject((String) entry.getKey(), entry.getValue());
                }
            }
            return message;
        }
        return context.createObjectMessage((Serializable) body);
    }
}
