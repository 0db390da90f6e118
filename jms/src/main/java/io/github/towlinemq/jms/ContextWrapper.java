package io.github.towlinemq.jms;

import jakarta.jms.JMSContext;
import jakarta.jms.JMSException;
import jakarta.jms.JMSProducer;
import jakarta.jms.QueueBrowser;
import java.lang.reflect.Method;
import org.apache.qpid.jms.exceptions.JmsExceptionSupport;

/** A context whose producers and further contexts are wrapped. */
final class ContextWrapper extends Wrapper<JMSContext> {
    private final Stamps stamps;
    private final String initialGroup;

    ContextWrapper(JMSContext context, Stamps stamps) {
        super(context);
        this.stamps = stamps;
        this.initialGroup = stamps.initialGroup();
    }

    @Override
    Object handle(Method method, Object[] arguments) throws Throwable {
        Object result = forward(method, arguments);
        if (result instanceof JMSProducer producer) {
            return new ContextProducerWrapper(producer, target(), stamps, initialGroup).proxy();
        }
        if (result instanceof JMSContext context) {
            return new ContextWrapper(context, stamps).proxy();
        }
        if (result instanceof QueueBrowser browser) {
            try {
                if (Selectors.hasSelector(browser)) {
                    Selectors.probe((QueueBrowser) forward(method, arguments));
                }
            } catch (JMSException failure) {
                throw JmsExceptionSupport.createRuntimeException(failure);
            }
        }
        return result;
    }
}
