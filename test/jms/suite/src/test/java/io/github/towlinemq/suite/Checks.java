package io.github.towlinemq.suite;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNotNull;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.junit.jupiter.api.Assertions.fail;

import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.QueueBrowser;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Enumeration;
import java.util.List;
import java.util.Locale;
import java.util.concurrent.Callable;
import java.util.concurrent.TimeUnit;
import java.util.stream.IntStream;
import org.apache.qpid.jms.JmsSendTimedOutException;
import org.apache.qpid.jms.message.JmsMessageSupport;
import org.junit.jupiter.api.function.Executable;

/** Assertions on what consumers receive. Each also checks that the body of a {@link Draft} arrived unchanged. */
final class Checks {
    /** How long to wait for something that must happen. Only a failing test waits this long. */
    static final long PATIENCE_MILLIS = 15_000;
    private static final long POLL_MILLIS = 20;

    private Checks() {
    }

    static Message receive(MessageConsumer consumer) throws JMSException {
        Message message = consumer.receive(PATIENCE_MILLIS);
        assertNotNull(message, "no message arrived");
        return intact(message);
    }

    /** Receives the labelled messages in this order, and returns the last. */
    static Message expect(MessageConsumer consumer, String... labels) throws JMSException {
        Message message = null;
        for (String expected : labels) {
            message = consumer.receive(PATIENCE_MILLIS);
            assertNotNull(message, expected + " did not arrive");
            assertEquals(expected, label(intact(message)));
        }
        return message;
    }

    /** Receives the labelled messages, checks that nothing follows them, and returns the last. */
    static Message expectOnly(MessageConsumer consumer, String... labels) throws JMSException {
        Message last = expect(consumer, labels);
        expectNothing(consumer);
        return last;
    }

    /** Returns the next message, or null as the broker's word that it has nothing to send. */
    static Message poll(MessageConsumer consumer) throws JMSException {
        return Client.of(consumer).poll(consumer);
    }

    static void expectNothing(MessageConsumer consumer) throws JMSException {
        Message message = poll(consumer);
        assertNull(message == null ? null : String.valueOf(label(message)), "an unexpected message arrived");
    }

    /** Returns the labels of all that the broker has for the consumer now. */
    static List<String> drain(MessageConsumer consumer) throws JMSException {
        List<String> labels = new ArrayList<>();
        for (Message message = poll(consumer); message != null; message = poll(consumer)) {
            labels.add(label(intact(message)));
        }
        return labels;
    }

    static List<String> browse(QueueBrowser browser) throws JMSException {
        try (browser) {
            List<String> labels = new ArrayList<>();
            for (Enumeration<?> messages = browser.getEnumeration(); messages.hasMoreElements();) {
                labels.add(label(intact((Message) messages.nextElement())));
            }
            return labels;
        }
    }

    static String label(Message message) throws JMSException {
        return message.getStringProperty("label");
    }

    static int deliveryCount(Message message) throws JMSException {
        return message.getIntProperty("JMSXDeliveryCount");
    }

    /** Acknowledges a message of a client-acknowledging session with one of {@link JmsMessageSupport}'s outcomes. */
    static void settle(Message message, int outcome) throws JMSException {
        message.setIntProperty(JmsMessageSupport.JMS_AMQP_ACK_TYPE, outcome);
        message.acknowledge();
    }

    /** Receives the labelled message in a client-acknowledging session, and gives it up as a dead letter. */
    static void reject(MessageConsumer consumer, String label) throws JMSException {
        Client.of(consumer).reject(consumer, expect(consumer, label));
    }

    /** Returns the labels prefix1 to prefixN. */
    static String[] numbered(String prefix, int count) {
        return IntStream.rangeClosed(1, count).mapToObj(number -> prefix + number).toArray(String[]::new);
    }

    /** Checks that an action fails with a reason that has all the given words. */
    static void assertRefused(Executable action, String... words) {
        JMSException refusal = assertThrows(JMSException.class, action);
        assertFalse(refusal instanceof JmsSendTimedOutException || refusal.getMessage().contains("imed out"),
                () -> "the broker did not answer: " + refusal);
        assertMentions(refusal, words);
    }

    static void assertMentions(Throwable failure, String... words) {
        for (String word : words) {
            assertTrue(failure.getMessage().toLowerCase(Locale.ROOT).contains(word.toLowerCase(Locale.ROOT)),
                    () -> "the reason should mention " + word + ": " + failure.getMessage());
        }
    }

    /** Polls until a condition holds. A JMSException counts as not yet. */
    static void await(String what, Callable<Boolean> condition) throws Exception {
        long deadline = System.nanoTime() + TimeUnit.MILLISECONDS.toNanos(PATIENCE_MILLIS);
        JMSException last = null;
        while (System.nanoTime() < deadline) {
            try {
                if (condition.call()) {
                    return;
                }
            } catch (JMSException failure) {
                last = failure;
            }
            Thread.sleep(POLL_MILLIS);
        }
        fail("gave up waiting until " + what, last);
    }

    private static Message intact(Message message) throws JMSException {
        if (message.propertyExists("length")) {
            byte[] expected = Draft.body(label(message), message.getIntProperty("length"));
            assertEquals(-1, Arrays.mismatch(expected, message.getBody(byte[].class)),
                    "the offset at which the body of " + label(message) + " differs");
        }
        return message;
    }
}
