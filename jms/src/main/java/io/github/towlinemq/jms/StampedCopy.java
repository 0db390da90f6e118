package io.github.towlinemq.jms;

import jakarta.jms.CompletionListener;
import jakarta.jms.JMSException;
import jakarta.jms.Message;

/** The message that is sent in place of the application's, which must still look as if it had been sent itself. */
final class StampedCopy {
    private final Message original;
    private final Message copy;
    private boolean headersReturned;

    StampedCopy(Message original, Message copy) {
        this.original = original;
        this.copy = copy;
    }

    Message message() {
        return copy;
    }

    /**
     * Gives the original the headers that the send has set. An asynchronous send can complete before or after it
     * returns, and the application may then reuse the original, so only the first call writes.
     */
    synchronized void returnHeaders() throws JMSException {
        if (headersReturned) {
            return;
        }
        headersReturned = true;
        original.setJMSDestination(copy.getJMSDestination());
        original.setJMSDeliveryMode(copy.getJMSDeliveryMode());
        original.setJMSPriority(copy.getJMSPriority());
        original.setJMSMessageID(copy.getJMSMessageID());
        original.setJMSTimestamp(copy.getJMSTimestamp());
        original.setJMSExpiration(copy.getJMSExpiration());
        original.setJMSDeliveryTime(copy.getJMSDeliveryTime());
        original.setJMSRedelivered(false);
    }

    /** Returns a listener that shows the original to the application's listener, or null if that is null. */
    CompletionListener reportingTo(CompletionListener listener) {
        if (listener == null) {
            return null;
        }
        return new CompletionListener() {
            @Override
            public void onCompletion(Message sent) {
                try {
                    returnHeaders();
                } catch (JMSException failure) {
                    listener.onException(original, failure);
                    return;
                }
                listener.onCompletion(original);
            }

            @Override
            public void onException(Message sent, Exception failure) {
                listener.onException(original, failure);
            }
        };
    }
}
