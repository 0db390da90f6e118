package io.github.towlinemq.jms;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.Hashtable;
import java.util.Map;
import javax.naming.Context;
import javax.naming.InitialContext;
import javax.naming.NamingException;
import org.apache.qpid.jms.jndi.JNDIReferenceFactory;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** The factory's settings. What they do to messages is tested against the broker, in test/jms. */
class TowlineConnectionFactoryTest {
    @Test
    void byDefaultOrderingIsOffAndSelectorsAreLeftToTheBroker() {
        TowlineConnectionFactory factory = new TowlineConnectionFactory("amqp://127.0.0.1:5672");
        assertNull(factory.getOrderingGroup());
        assertFalse(factory.isGenerateOrderingGroups());
        assertFalse(factory.isValidateSelector());
    }

    @Test
    void theUrlCanTurnSelectorChecksBackOn() {
        assertTrue(new TowlineConnectionFactory("amqp://a?jms.validateSelector=true").isValidateSelector());
    }

    @ParameterizedTest
    @CsvSource(delimiter = ' ', textBlock = """
            amqp://a:1?jms.orderingGroup=x%26y amqp://a:1
            amqp://a:1?amqp.vhost=v&jms.orderingGroup=x%26y amqp://a:1?amqp.vhost=v
            failover:(amqp://a:1,amqp://b:2)?jms.orderingGroup=x%26y failover:(amqp://a:1,amqp://b:2)
            failover:(amqp://a:1?jms.orderingGroup=x%26y,amqp://b:2) failover:(amqp://a:1,amqp://b:2)
            failover:(amqp://a?jms.orderingGroup=x%26y&amqp.vhost=v)?k=v failover:(amqp://a?amqp.vhost=v)?k=v
            failover:(amqp://a?jms.orderingGroup=x%26y,amqp://b?jms.orderingGroup=x%26y) failover:(amqp://a,amqp://b)
            """)
    void theGroupIsTakenFromTheUrlAndTheRestIsKept(String url, String rest) {
        TowlineConnectionFactory factory = new TowlineConnectionFactory(url);
        assertEquals("x&y", factory.getOrderingGroup());
        assertEquals(rest, factory.getRemoteURI());
    }

    @ParameterizedTest
    @ValueSource(strings = {
        "amqp://a?jms.generateOrderingGroups=true",
        "failover:(amqp://a)?jms.generateOrderingGroups=true",
        "failover:(amqp://a?jms.generateOrderingGroups=true)",
    })
    void theUrlTurnsGeneratedGroupsOn(String url) {
        assertTrue(new TowlineConnectionFactory(url).isGenerateOrderingGroups());
    }

    @ParameterizedTest
    @ValueSource(strings = {
        "amqp://a?jms.orderingGroup=",
        "amqp://a?jms.orderingGroups=x",
        "failover:(amqp://a?jms.orderingGroup=x,amqp://b?jms.orderingGroup=y)",
        "failover:(amqp://a?jms.orderingGroup=x)?jms.orderingGroup=y",
    })
    void aBadOptionIsRefusedByName(String url) {
        Exception refusal = assertThrows(IllegalArgumentException.class, () -> new TowlineConnectionFactory(url));
        assertTrue(refusal.getMessage().contains("orderingGroup"), refusal.getMessage());
    }

    @Test
    void jndiSetsOrderingByUrlAndByProperty() throws Exception {
        Context context = context(Map.of(
                "connectionfactory.named", "failover:(amqp://a)?jms.orderingGroup=x",
                "connectionfactory.generating", "amqp://a",
                "property.connectionfactory.generating.generateOrderingGroups", "true"));
        assertEquals("x", ((TowlineConnectionFactory) context.lookup("named")).getOrderingGroup());
        assertTrue(((TowlineConnectionFactory) context.lookup("generating")).isGenerateOrderingGroups());
    }

    @Test
    void jndiRefusesAMisspeltProperty() {
        Map<String, String> entries = Map.of(
                "connectionfactory.broker", "amqp://a", "property.connectionfactory.broker.orderGroup", "x");
        String reason = assertThrows(NamingException.class, () -> context(entries)).getCause().getMessage();
        assertTrue(reason.contains("orderGroup"), reason);
    }

    @Test
    void settingsSurviveAJndiReference() throws Exception {
        TowlineConnectionFactory bound = new TowlineConnectionFactory("amqp://a?jms.orderingGroup=x");
        bound.setGenerateOrderingGroups(true);
        TowlineConnectionFactory found = (TowlineConnectionFactory)
                new JNDIReferenceFactory().getObjectInstance(bound.getReference(), null, null, null);
        assertEquals("x", found.getOrderingGroup());
        assertTrue(found.isGenerateOrderingGroups());
        assertFalse(found.isValidateSelector());
    }

    private static Context context(Map<String, String> entries) throws NamingException {
        Hashtable<String, String> environment = new Hashtable<>(entries);
        environment.put(Context.INITIAL_CONTEXT_FACTORY, TowlineInitialContextFactory.class.getName());
        return new InitialContext(environment);
    }
}
