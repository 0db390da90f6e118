package io.github.towlinemq.jms;

import jakarta.jms.CompletionListener;
import jakarta.jms.Message;
import jakarta.jms.MessageProducer;
import java.lang.reflect.Method;

/** A {@link MessageProducer}, {@code QueueSender} or {@code TopicPublisher} that stamps what it sends. */
final class MessageProducerWrapper extends ProducerWrapper<MessageProducer> {
    MessageProducerWrapper(MessageProducer producer, Stamps stamps) {
        super(producer, stamps, stamps.initialGroup());
    }

    @Override
    Object handle(Method method, Object[] arguments) throws Throwable {
        // Every form of send and publish takes a message, and no other method does.
        int messageIndex = indexOf(Message.class, method);
        StampedCopy copy = messageIndex < 0 ? null : stamp((Message) arguments[messageIndex]);
        if (copy == null) {
            return forward(method, arguments);
        }
        arguments[messageIndex] = copy.message();
        int listenerIndex = indexOf(CompletionListener.class, method);
        if (listenerIndex >= 0) {
            arguments[listenerIndex] = copy.reportingTo((CompletionListener) arguments[listenerIndex]);
        }
        forward(method, arguments);
        copy.returnHeaders();
        return null;
    }
}
