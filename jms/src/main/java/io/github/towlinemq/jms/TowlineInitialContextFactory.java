package io.github.towlinemq.jms;

import java.util.Map;
import org.apache.qpid.jms.JmsConnectionFactory;
import org.apache.qpid.jms.jndi.JmsInitialContextFactory;

/**
 * Qpid JMS's JNDI provider, with a {@link TowlineConnectionFactory} for each connection factory. Name this class in
 * {@code java.naming.factory.initial}; the other keys are Qpid JMS's.
 */
public final class TowlineInitialContextFactory extends JmsInitialContextFactory {
    /** Makes the provider. JNDI calls this. */
    public TowlineInitialContextFactory() {
    }

    @Override
    protected JmsConnectionFactory createConnectionFactory(Map<String, String> properties) {
        TowlineConnectionFactory factory = new TowlineConnectionFactory();
        Map<String, String> unused = factory.setProperties(properties);
        if (!unused.isEmpty()) {
            throw new IllegalArgumentException("unknown or invalid connection factory properties: " + unused.keySet());
        }
        return factory;
    }
}
