package io.github.towlinemq.rocketmq.spring;

import java.nio.charset.StandardCharsets;
import org.apache.rocketmq.spring.annotation.ConsumeMode;
import org.apache.rocketmq.spring.annotation.RocketMQMessageListener;
import org.apache.rocketmq.spring.annotation.RocketMQTransactionListener;
import org.apache.rocketmq.spring.annotation.SelectorType;
import org.apache.rocketmq.spring.core.RocketMQListener;
import org.apache.rocketmq.spring.core.RocketMQLocalTransactionListener;
import org.apache.rocketmq.spring.core.RocketMQLocalTransactionState;
import org.apache.rocketmq.spring.core.RocketMQReplyListener;
import org.apache.rocketmq.spring.core.RocketMQTemplate;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.messaging.Message;
import org.springframework.messaging.support.MessageBuilder;
import org.springframework.stereotype.Component;

/** Sends through the template, and prints a line that starts with "got" for all that its listeners get. */
@SpringBootApplication
public class Shop {
    private static final long REPLY_MILLIS = 50_000;

    public static void main(String[] arguments) {
        RocketMQTemplate template = SpringApplication.run(Shop.class, arguments).getBean(RocketMQTemplate.class);
        template.sendMessageInTransaction("orders:paid",
                text("checked").setHeader("CHECK_IMMUNITY_TIME_IN_SECONDS", "1").build(), null);
        template.syncSend("orders:new", "unpaid");
        template.syncSend("orders:paid", text("gray").setHeader("gray", "dev1").build());
        for (int step = 0; step < 3; step++) {
            template.syncSendOrderly("steps", "step" + step, "order-7");
        }
        String reply = template.sendAndReceive("prices", "tea", String.class, REPLY_MILLIS);
        got("reply", reply);
    }

    private static MessageBuilder<String> text(String body) {
        return MessageBuilder.withPayload(body);
    }

    private static void got(String listener, String body) {
        System.out.println("got " + listener + " " + body);
    }

    @Component
    @RocketMQMessageListener(topic = "orders", consumerGroup = "paid", selectorExpression = "paid")
    static class ByTag implements RocketMQListener<String> {
        @Override
        public void onMessage(String body) {
            got("tag", body);
        }
    }

    @Component
    @RocketMQMessageListener(topic = "orders", consumerGroup = "gray", selectorType = SelectorType.SQL92,
            selectorExpression = "gray is not null and gray = 'dev1'")
    static class BySql implements RocketMQListener<String> {
        @Override
        public void onMessage(String body) {
            got("sql", body);
        }
    }

    @Component
    @RocketMQMessageListener(topic = "steps", consumerGroup = "steps", consumeMode = ConsumeMode.ORDERLY)
    static class InOrder implements RocketMQListener<String> {
        @Override
        public void onMessage(String body) {
            got("orderly", body);
        }
    }

    @Component
    @RocketMQMessageListener(topic = "prices", consumerGroup = "prices")
    static class Prices implements RocketMQReplyListener<String, String> {
        @Override
        public String onMessage(String product) {
            return product + " costs 3";
        }
    }

    @RocketMQTransactionListener
    static class Undecided implements RocketMQLocalTransactionListener {
        @Override
        @SuppressWarnings("rawtypes")
        public RocketMQLocalTransactionState executeLocalTransaction(Message message, Object argument) {
            return RocketMQLocalTransactionState.UNKNOWN;
        }

        @Override
        @SuppressWarnings("rawtypes")
        public RocketMQLocalTransactionState checkLocalTransaction(Message message) {
            got("check", new String((byte[]) message.getPayload(), StandardCharsets.UTF_8));
            return RocketMQLocalTransactionState.COMMIT;
        }
    }
}
