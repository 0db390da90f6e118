package example.shop;

import org.springframework.jms.core.JmsTemplate;
import org.springframework.stereotype.Component;

/** Sends orders. Each customer is an ordering group, so one customer's orders are handled in sequence. */
@Component
class Checkout {
    private final JmsTemplate template;

    Checkout(JmsTemplate template) {
        this.template = template;
    }

    void order(String customer, String item) {
        template.convertAndSend("orders", item, message -> {
            message.setStringProperty("JBM_ORDERING_GROUP_ID", customer);
            return message;
        });
    }
}
