package io.github.towlinemq.jms;

import jakarta.jms.Connection;
import jakarta.jms.JMSContext;
import jakarta.jms.JMSException;
import jakarta.jms.QueueConnection;
import jakarta.jms.TopicConnection;
import org.apache.qpid.jms.JmsConnection;
import org.apache.qpid.jms.JmsConnectionFactory;
import org.apache.qpid.jms.JmsContext;
import org.apache.qpid.jms.exceptions.JmsExceptionSupport;

/**
 * Qpid JMS's connection factory, with producers that are {@link OrderingProducer}s and with selectors left to the
 * broker, whose refusal becomes an {@link jakarta.jms.InvalidSelectorException}.
 *
 * <p>It takes all of Qpid JMS's URLs and options, and two more: {@code jms.orderingGroup} and
 * {@code jms.generateOrderingGroups}. A connection keeps the settings that the factory had when it was made.
 */
public final class TowlineConnectionFactory extends JmsConnectionFactory {
    private static final long serialVersionUID = 1L;

    private String orderingGroup;
    private boolean generateOrderingGroups;

    /** Makes a factory for {@code amqp://localhost:5672}. */
    public TowlineConnectionFactory() {
        // Qpid JMS's parser knows neither the dialect prefixes nor tag lists.
        setValidateSelector(false);
    }

    /**
     * Makes a factory for a URL.
     *
     * @param url a Qpid JMS connection URL
     */
    public TowlineConnectionFactory(String url) {
        this();
        setRemoteURI(url);
    }

    /**
     * Returns the ordering group that all producers start with.
     *
     * @return the group's name, or null if there is none
     */
    public String getOrderingGroup() {
        return orderingGroup;
    }

    /**
     * Starts all producers in one ordering group. A name takes precedence over generated groups.
     *
     * @param name the group's name, or null for none
     * @throws IllegalArgumentException if the name is empty
     */
    public void setOrderingGroup(String name) {
        orderingGroup = Stamps.checkGroup(name);
    }

    /**
     * Tells whether producers start in generated ordering groups.
     *
     * @return the setting, false by default
     */
    public boolean isGenerateOrderingGroups() {
        return generateOrderingGroups;
    }

    /**
     * Starts each {@code MessageProducer} in an ordering group of its own. The {@code JMSProducer}s of one
     * {@code JMSContext} share a group, because applications commonly make one for each send.
     *
     * @param generate whether to generate groups
     */
    public void setGenerateOrderingGroups(boolean generate) {
        generateOrderingGroups = generate;
    }

    @Override
    public void setRemoteURI(String url) {
        super.setRemoteURI(FailoverUrl.hoistOrderingOptions(url));
    }

    @Override
    public Connection createConnection(String username, String password) throws JMSException {
        return (Connection) wrap(super.createConnection(username, password));
    }

    @Override
    public QueueConnection createQueueConnection(String username, String password) throws JMSException {
        return (QueueConnection) wrap(super.createQueueConnection(username, password));
    }

    @Override
    public TopicConnection createTopicConnection(String username, String password) throws JMSException {
        return (TopicConnection) wrap(super.createTopicConnection(username, password));
    }

    @Override
    public JMSContext createContext(String username, String password, int sessionMode) {
        try {
            JmsConnection connection = (JmsConnection) super.createConnection(username, password);
            // Qpid JMS checks the mode only when one context makes another. The second keeps the connection open.
            try (JMSContext first = new JmsContext(connection, JMSContext.AUTO_ACKNOWLEDGE)) {
                return (JMSContext) new ContextWrapper(first.createContext(sessionMode), stamps(connection)).proxy();
            }
        } catch (JMSException failure) {
            throw JmsExceptionSupport.createRuntimeException(failure);
        }
    }

    private Object wrap(Connection connection) {
        return new ConnectionWrapper(connection, stamps((JmsConnection) connection)).proxy();
    }

    private Stamps stamps(JmsConnection connection) {
        return new Stamps(connection, orderingGroup, generateOrderingGroups);
    }
}
