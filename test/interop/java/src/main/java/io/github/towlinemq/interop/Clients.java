package io.github.towlinemq.interop;

import jakarta.jms.ConnectionFactory;
import org.apache.activemq.ActiveMQConnectionFactory;
import org.apache.qpid.jms.JmsConnectionFactory;

/** The JMS clients that a program can run with. */
final class Clients {
    private Clients() {
    }

    static ConnectionFactory factory(String client, String address) {
        String openWire = "tcp://" + address + "?jms.trustAllPackages=true";
        return switch (client) {
            case "qpid" -> new JmsConnectionFactory("amqp://" + address);
            case "activemq" -> new ActiveMQConnectionFactory(openWire);
            case "activemq-compressing" -> new ActiveMQConnectionFactory(openWire + "&jms.useCompression=true");
            default -> throw new IllegalArgumentException("unknown client " + client);
        };
    }
}
