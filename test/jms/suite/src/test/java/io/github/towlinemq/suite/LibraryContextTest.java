package io.github.towlinemq.suite;

import static io.github.towlinemq.suite.Checks.assertMentions;
import static io.github.towlinemq.suite.Checks.receive;
import static io.github.towlinemq.suite.Client.QPID;
import static jakarta.jms.Session.AUTO_ACKNOWLEDGE;
import static jakarta.jms.Session.SESSION_TRANSACTED;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertNotNull;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertThrows;

import io.github.towlinemq.jms.OrderingProducer;
import io.github.towlinemq.jms.TowlineConnectionFactory;
import jakarta.jms.InvalidSelectorRuntimeException;
import jakarta.jms.JMSConsumer;
import jakarta.jms.JMSContext;
import jakarta.jms.JMSException;
import jakarta.jms.JMSProducer;
import jakarta.jms.JMSRuntimeException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.TextMessage;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.Executable;

/** The Java library through JMSContext and JMSProducer. */
@Only(with = QPID, needs = "Towline's library, which wraps Qpid JMS")
class LibraryContextTest extends BrokerTest {
    @Test
    void everyFormOfSendIsStampedAlsoInAChain() throws Exception {
        JMSContext context = context();
        JMSProducer producer = context.createProducer().setPriority(7).setProperty("colour", "red");
        ((OrderingProducer) producer).setOrderingGroup("g");
        producer.send(queue(), "text").send(queue(), new byte[] {1}).send(queue(), Map.of("count", 2))
                .send(queue(), Duration.ofDays(3)).send(queue(), context.createMessage()).send(queue(), (String) null);

        MessageConsumer consumer = consumer(queue());
        assertEquals("text", stamped(consumer).getBody(String.class));
        assertArrayEquals(new byte[] {1}, stamped(consumer).getBody(byte[].class));
        assertEquals(Map.of("count", 2), stamped(consumer).getBody(Map.class));
        assertEquals(Duration.ofDays(3), stamped(consumer).getBody(Duration.class));
        assertNull(stamped(consumer).getBody(Object.class));
        assertNull(assertInstanceOf(TextMessage.class, stamped(consumer)).getText());
        assertEquals(Set.of("colour"), producer.getPropertyNames());
    }

    @Test
    void eachProducerHasItsOwnSettingWhichBeatsItsProperties() throws Exception {
        JMSContext context = context("jms.orderingGroup=factory");
        JMSProducer overriding = context.createProducer().setProperty(Draft.ORDERING_GROUP, "property");
        OrderingProducer ordering = (OrderingProducer) overriding;
        ordering.setOrderingGroup();
        MessageConsumer consumer = consumer(queue());
        assertEquals(ordering.getOrderingGroup(), groupSentBy(overriding, consumer));
        assertEquals("factory", groupSentBy(context.createProducer(), consumer));
        ordering.setOrderingGroup(null);
        assertEquals("property", groupSentBy(overriding, consumer));
        assertNull(groupSentBy(overriding.clearProperties(), consumer));
    }

    @Test
    void aGeneratedGroupIsSharedWithinAContextOnly() throws Exception {
        JMSContext context = context("jms.generateOrderingGroups=true");
        MessageConsumer consumer = consumer(queue());
        String group = groupSentBy(context.createProducer(), consumer);
        assertEquals(group, groupSentBy(context.createProducer(), consumer));
        String other = groupSentBy(closing(context.createContext(AUTO_ACKNOWLEDGE)).createProducer(), consumer);
        assertNotNull(other);
        assertNotEquals(group, other);
    }

    @Test
    void anAsynchronousSendReportsTheApplicationsOwnMessage() throws Exception {
        JMSContext context = context("jms.orderingGroup=g");
        Completion completion = new Completion();
        Message message = context.createMessage();
        JMSProducer producer = context.createProducer().setAsync(completion).send(queue(), message);
        assertSame(message, completion.confirmed());
        assertSame(completion, producer.getAsync());
        assertEquals(message.getJMSMessageID(), receive(consumer(queue())).getJMSMessageID());
    }

    @Test
    void aContextKeepsItsModeAndFreesItsClientIdOnClose() throws Exception {
        TowlineConnectionFactory factory = new TowlineConnectionFactory(url("jms.orderingGroup=g"));
        for (String body : List.of("a", "b")) {
            try (JMSContext context = factory.createContext(SESSION_TRANSACTED)) {
                context.setClientID(unique("client"));
                context.createProducer().send(queue(), "undone");
                context.rollback();
                context.createProducer().send(queue(), body);
                context.commit();
            }
        }
        JMSConsumer consumer = context().createConsumer(queue());
        assertEquals("a", consumer.receiveBody(String.class, Checks.PATIENCE_MILLIS));
        assertEquals("b", consumer.receiveBody(String.class, Checks.PATIENCE_MILLIS));
        assertThrows(JMSRuntimeException.class, () -> factory.createContext(77));
    }

    @Test
    void aBadSelectorThrowsTheUncheckedInvalidSelector() {
        JMSContext context = context();
        String bad = "TagA || TagB";
        for (Executable attempt : List.<Executable>of(
                () -> context.createConsumer(queue(), bad),
                () -> context.createSharedConsumer(topic(), unique("name"), bad),
                () -> context.createBrowser(queue(), bad))) {
            assertMentions(assertThrows(InvalidSelectorRuntimeException.class, attempt), "invalid filter", "tag:");
        }
    }

    private JMSContext context(String... options) {
        return closing(new TowlineConnectionFactory(url(options)).createContext());
    }

    private String groupSentBy(JMSProducer producer, MessageConsumer consumer) throws JMSException {
        producer.send(queue(), "body");
        return receive(consumer).getStringProperty(Draft.ORDERING_GROUP);
    }

    private static Message stamped(MessageConsumer consumer) throws JMSException {
        Message message = receive(consumer);
        assertEquals("g", message.getStringProperty(Draft.ORDERING_GROUP));
        assertNotNull(message.getStringProperty(Draft.DUPLICATE_KEY));
        assertEquals("red", message.getStringProperty("colour"));
        assertEquals(7, message.getJMSPriority());
        return message;
    }
}
