package io.github.towlinemq.jms;

import jakarta.jms.MessageProducer;
import jakarta.jms.QueueBrowser;
import jakarta.jms.Session;
import java.lang.reflect.Method;

/** A session whose producers are wrapped. */
final class SessionWrapper extends Wrapper<Session> {
    private final Stamps stamps;

    SessionWrapper(Session session, Stamps stamps) {
        super(session);
        this.stamps = stamps;
    }

    @Override
    Object handle(Method method, Object[] arguments) throws Throwable {
        Object result = forward(method, arguments);
        if (result instanceof MessageProducer producer) {
            return new MessageProducerWrapper(producer, stamps).proxy();
        }
        if (result instanceof QueueBrowser browser && Selectors.hasSelector(browser)) {
            Selectors.probe((QueueBrowser) forward(method, arguments));
        }
        return result;
    }
}
