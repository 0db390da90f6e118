package example.shop;

import java.util.Set;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.jms.annotation.JmsListener;
import org.springframework.jms.core.JmsTemplate;
import org.springframework.stereotype.Component;

/**
 * Turns orders into invoices. The listener's session is transacted and the template joins it, so taking the order and
 * sending the invoice happen together or not at all.
 */
@Component
class Warehouse {
    private static final Logger LOG = LoggerFactory.getLogger(Warehouse.class);
    private static final Set<String> STOCK = Set.of("anchor", "rope", "sail");

    private final JmsTemplate template;

    Warehouse(JmsTemplate template) {
        this.template = template;
    }

    @JmsListener(destination = "orders", concurrency = "4")
    void fulfil(String item) {
        template.convertAndSend("invoices", "invoice for " + item);
        if (!STOCK.contains(item)) {
            // The rollback withdraws the invoice. The broker retries the order, and in the end dead-letters it.
            throw new IllegalArgumentException("no " + item + " in stock");
        }
        LOG.info("shipped {}", item);
    }
}
