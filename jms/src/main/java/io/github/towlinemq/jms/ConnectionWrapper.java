package io.github.towlinemq.jms;

import jakarta.jms.Connection;
import jakarta.jms.JMSException;
import jakarta.jms.ServerSession;
import jakarta.jms.ServerSessionPool;
import jakarta.jms.Session;
import java.lang.reflect.Method;
import java.lang.reflect.Proxy;

/** A connection whose sessions are wrapped. */
final class ConnectionWrapper extends Wrapper<Connection> {
    private final Stamps stamps;

    ConnectionWrapper(Connection connection, Stamps stamps) {
        super(connection);
        this.stamps = stamps;
    }

    @Override
    Object handle(Method method, Object[] arguments) throws Throwable {
        int poolIndex = indexOf(ServerSessionPool.class, method);
        if (poolIndex >= 0 && arguments[poolIndex] instanceof ServerSessionPool pool) {
            arguments[poolIndex] = (ServerSessionPool) () -> new UnwrappedSession(pool.getServerSession());
        }
        Object result = forward(method, arguments);
        return result instanceof Session session ? new SessionWrapper(session, stamps).proxy() : result;
    }

    /** Qpid JMS's connection consumers deliver only to its own class of session. */
    private record UnwrappedSession(ServerSession pooled) implements ServerSession {
        @Override
        public Session getSession() throws JMSException {
            Session session = pooled.getSession();
            if (Proxy.isProxyClass(session.getClass())
                    && Proxy.getInvocationHandler(session) instanceof SessionWrapper wrapper) {
                return wrapper.target();
            }
            return session;
        }

        @Override
        public void start() throws JMSException {
            pooled.start();
        }
    }
}
