package io.github.towlinemq.interop;

import static java.nio.charset.StandardCharsets.UTF_8;

import jakarta.jms.Connection;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Session;
import java.io.PrintStream;

/**
 * Prints a message of the queue "there", and sends a sample of each type to the queue "back", with its id as their
 * correlation id. It prints their ids too.
 */
public final class Echo {
    private static final int SIZE = 54;

    private Echo() {
    }

    /** Takes the broker's address. */
    public static void main(String[] arguments) throws JMSException {
        PrintStream output = new PrintStream(System.out, true, UTF_8);
        try (Connection connection = Clients.factory(System.getProperty("client"), arguments[0]).createConnection()) {
            Session session = connection.createSession(false, Session.AUTO_ACKNOWLEDGE);
            MessageConsumer consumer = session.createConsumer(session.createQueue("there"));
            connection.start();
            Message received = consumer.receive();
            output.println(Crossing.describeHead(received) + " " + Samples.describeBody(received));
            for (String type : Samples.TYPES) {
                Message sample = Samples.make(session, type, SIZE);
                sample.setJMSCorrelationID(received.getJMSMessageID());
                session.createProducer(session.createQueue("back")).send(sample);
                output.println(sample.getJMSMessageID());
            }
        }
    }
}
