package io.github.towlinemq.starter;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertTrue;

import ch.qos.logback.classic.Level;
import ch.qos.logback.classic.Logger;
import ch.qos.logback.classic.spi.ILoggingEvent;
import ch.qos.logback.core.read.ListAppender;
import io.github.towlinemq.harness.Broker;
import jakarta.jms.Connection;
import jakarta.jms.ConnectionFactory;
import jakarta.jms.DeliveryMode;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageProducer;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import jakarta.jms.TextMessage;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.activemq.ActiveMQConnectionFactory;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.slf4j.LoggerFactory;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.jms.annotation.JmsListener;
import org.springframework.jms.core.JmsTemplate;

/** An application on Spring Boot's ActiveMQ starter, which is told only the broker's URL. */
@Timeout(120)
class StarterTest {
    private static final long PATIENCE_MILLIS = 30_000;

    /** The application. Its listeners are transacted, as Spring Boot makes them. */
    @EnableAutoConfiguration
    static class Application {
        private final AtomicInteger attempts = new AtomicInteger();

        @JmsListener(destination = "orders")
        void invoice(String order, Session session) throws JMSException {
            try (MessageProducer invoices = session.createProducer(session.createQueue("invoices"))) {
                invoices.send(session.createTextMessage("invoice for " + order));
            }
            if (order.equals("kraken")) {
                attempts.incrementAndGet();
                throw new IllegalArgumentException("none in stock");
            }
        }

        @JmsListener(destination = "questions")
        String answer(String question) {
            return "re: " + question;
        }
    }

    @Test
    void listenersAndTemplatesWorkAndAFailingListenersMessageBecomesADeadLetter() throws Exception {
        try (Broker broker = new Broker("")) {
            ListAppender<ILoggingEvent> warnings;
            try (ConfigurableApplicationContext context = SpringApplication.run(Application.class,
                    "--spring.activemq.broker-url=tcp://127.0.0.1:" + broker.amqpPort(),
                    "--spring.main.banner-mode=off", "--logging.level.root=error")) {
                warnings = watchTheClientsLog();
                JmsTemplate template = context.getBean(JmsTemplate.class);
                template.setReceiveTimeout(PATIENCE_MILLIS);
                for (String order : List.of("rope", "kraken", "sail")) {
                    template.convertAndSend("orders", order);
                }
                for (String question : List.of("who", "why")) {
                    Message reply = template.sendAndReceive("questions",
                            session -> session.createTextMessage(question));
                    assertEquals("re: " + question, assertInstanceOf(TextMessage.class, reply).getText());
                }
                assertEquals("invoice for rope", template.receiveAndConvert("invoices"));
                assertEquals("invoice for sail", template.receiveAndConvert("invoices"));

                TextMessage dead = assertInstanceOf(TextMessage.class, template.receive("DLQ"));
                assertEquals("kraken", dead.getText());
                assertTrue(dead.getStringProperty("dlqDeliveryFailureCause").contains("exceeds redelivery policy"));
                assertEquals(7, context.getBean(Application.class).attempts.get());
            }
            for (String scheme : List.of("tcp", "failover://tcp")) {
                closeWhileBusy(new ActiveMQConnectionFactory(scheme + "://127.0.0.1:" + broker.amqpPort()));
            }
            assertEquals(List.of(), warnings.list);
            assertFalse(broker.logTail().contains("level=WARN"), broker::logTail);
        }
    }

    /** Closes connections that have prefetched messages, unanswered sends and a temporary queue. */
    private static void closeWhileBusy(ConnectionFactory factory) throws JMSException {
        List<JMSException> failures = new CopyOnWriteArrayList<>();
        for (int round = 0; round < 50; round++) {
            factory.createConnection().close();
            try (Connection connection = factory.createConnection()) {
                connection.setExceptionListener(failures::add);
                connection.start();
                Session session = connection.createSession(round % 4);
                Queue queue = session.createQueue("busy");
                session.createConsumer(queue);
                session.createConsumer(session.createTemporaryQueue());
                session.createProducer(queue).send(session.createMessage(), DeliveryMode.NON_PERSISTENT, 4, 0);
            }
        }
        assertEquals(List.of(), failures);
    }

    private static ListAppender<ILoggingEvent> watchTheClientsLog() {
        ListAppender<ILoggingEvent> lines = new ListAppender<>();
        lines.start();
        Logger client = (Logger) LoggerFactory.getLogger("org.apache.activemq");
        client.setLevel(Level.WARN);
        client.addAppender(lines);
        return lines;
    }
}
