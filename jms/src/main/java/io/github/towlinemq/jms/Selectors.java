package io.github.towlinemq.jms;

import jakarta.jms.InvalidSelectorException;
import jakarta.jms.InvalidSelectorRuntimeException;
import jakarta.jms.JMSException;
import jakarta.jms.JMSRuntimeException;
import jakarta.jms.QueueBrowser;

/** Reports the broker's refusal of a selector as JMS requires. Qpid JMS maps no AMQP error to that exception. */
final class Selectors {
    private static final String DESCRIPTION_START = "invalid filter";
    private static final String CONDITION = "amqp:invalid-field";
    /** What Qpid JMS appends to an error's description. It keeps the condition nowhere else. */
    private static final String CONDITION_SUFFIX = " [condition = " + CONDITION + "]";

    private Selectors() {
    }

    /** Returns the selector exception that a failure stands for, checked or not as the failure is, or the failure. */
    static Exception translate(Exception failure) {
        String text = failure.getMessage();
        if (text == null || !text.startsWith(DESCRIPTION_START) || !text.endsWith(CONDITION_SUFFIX)) {
            return failure;
        }
        String description = text.substring(0, text.length() - CONDITION_SUFFIX.length());
        if (failure instanceof JMSRuntimeException) {
            return new InvalidSelectorRuntimeException(description, CONDITION, failure);
        }
        InvalidSelectorException refusal = new InvalidSelectorException(description, CONDITION);
        refusal.setLinkedException(failure);
        refusal.initCause(failure);
        return refusal;
    }

    static boolean hasSelector(QueueBrowser browser) throws JMSException {
        String selector = browser.getMessageSelector();
        return selector != null && !selector.isBlank();
    }

    /**
     * Shows a spare browser's selector to the broker. JMS wants a bad selector refused when the browser is made, but
     * Qpid JMS attaches only when it is enumerated.
     */
    static void probe(QueueBrowser spare) throws JMSException {
        try (spare) {
            spare.getEnumeration();
        }
    }
}
