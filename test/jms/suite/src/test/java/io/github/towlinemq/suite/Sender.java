package io.github.towlinemq.suite;

import static io.github.towlinemq.suite.Draft.draft;

import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Function;

/** Sends drafts on one producer. Each message names its test, which is how a test finds its own dead letters. */
record Sender(Session session, MessageProducer producer, String test, int bodySize) {
    void send(String... labels) throws JMSException {
        for (String label : labels) {
            send(draft(label));
        }
    }

    void send(Draft... drafts) throws JMSException {
        for (Draft draft : drafts) {
            producer.send(prepare(draft));
        }
    }

    /** Sends on an anonymous producer. */
    void sendTo(Destination destination, Draft draft) throws JMSException {
        producer.send(destination, prepare(draft));
    }

    /** Sends without waiting for the broker's answer. */
    Completion sendAsync(Draft draft) throws JMSException {
        Completion completion = new Completion();
        Client.of(producer).sendAsync(producer, prepare(draft), completion);
        return completion;
    }

    /** Sends many messages at once, and waits until all are confirmed. */
    void pipeline(String[] labels, Function<String, Draft> drafter) throws Exception {
        List<Completion> completions = new ArrayList<>();
        for (String label : labels) {
            completions.add(sendAsync(drafter.apply(label)));
        }
        for (Completion completion : completions) {
            completion.confirmed();
        }
    }

    Message prepare(Draft draft) throws JMSException {
        Message message = draft.prepare(session, producer, bodySize);
        message.setStringProperty("test", test);
        return message;
    }
}
