package example.shop;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNull;

import io.github.towlinemq.harness.Broker;
import jakarta.jms.JMSConsumer;
import jakarta.jms.JMSContext;
import org.apache.qpid.jms.JmsConnectionFactory;
import org.junit.jupiter.api.Test;
import org.springframework.boot.SpringApplication;
import org.springframework.context.ConfigurableApplicationContext;

class ShopApplicationTest {
    @Test
    void ordersAreInvoicedInSequenceAndAFailedOneIsDeadLetteredWithoutAnInvoice() throws Exception {
        try (Broker broker = new Broker("")) {
            try (ConfigurableApplicationContext shop = SpringApplication.run(ShopApplication.class,
                    "--towline.url=" + broker.amqpUrl(), "--spring.main.banner-mode=off", "--logging.level.root=error",
                    "rope", "kraken", "sail", "anchor");
                    JMSContext observer = new JmsConnectionFactory(broker.amqpUrl()).createContext()) {
                JMSConsumer invoices = observer.createConsumer(observer.createQueue("invoices"));
                assertEquals("invoice for rope", next(invoices));
                assertEquals("invoice for sail", next(invoices));
                assertEquals("invoice for anchor", next(invoices));
                assertEquals("kraken", next(observer.createConsumer(observer.createQueue("DLQ"))));

                shop.getBean(Checkout.class).order("another customer", "rope");
                assertEquals("invoice for rope", next(invoices));
                assertNull(invoices.receiveNoWait());
            } catch (AssertionError | RuntimeException failure) {
                throw new AssertionError("the broker's log:\n" + broker.logTail(), failure);
            }
        }
    }

    private static String next(JMSConsumer consumer) {
        return consumer.receiveBody(String.class, 15_000);
    }
}
