package io.github.towlinemq.rocketmq;

import java.lang.reflect.Method;
import java.nio.charset.StandardCharsets;
import java.util.List;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.consumer.MessageSelector;
import org.apache.rocketmq.client.consumer.listener.ConsumeConcurrentlyContext;
import org.apache.rocketmq.client.consumer.listener.ConsumeConcurrentlyStatus;
import org.apache.rocketmq.client.consumer.listener.ConsumeOrderlyContext;
import org.apache.rocketmq.client.consumer.listener.ConsumeOrderlyStatus;
import org.apache.rocketmq.client.consumer.listener.MessageListenerConcurrently;
import org.apache.rocketmq.client.consumer.listener.MessageListenerOrderly;
import org.apache.rocketmq.client.consumer.rebalance.AllocateMessageQueueAveragely;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.client.utils.MessageUtil;
import org.apache.rocketmq.common.message.MessageExt;

/** Reports each message, answers a request, and fails as often as the property "failures" says. */
final class PushConsumer implements Actor {
    private final int actor;
    private final DefaultMQPushConsumer consumer;
    private final DefaultMQProducer replier;
    private final boolean replies;

    PushConsumer(int actor, Settings settings) throws Exception {
        this.actor = actor;
        replier = new DefaultMQProducer("repliers", settings.signer());
        replies = settings.has("replies");
        if (replies) {
            settings.applyTo(replier);
            replier.start();
        }
        consumer = new DefaultMQPushConsumer(
                settings.text("group"), settings.signer(), new AllocateMessageQueueAveragely());
        settings.applyTo(consumer);
        if (settings.has("broadcasts")) {
            broadcast();
        }
        if (settings.has("maxRetries")) {
            consumer.setMaxReconsumeTimes(settings.values().getIntValue("maxRetries"));
        }
        if (settings.has("sql")) {
            consumer.subscribe(settings.text("topic"), MessageSelector.bySql(settings.text("sql")));
        } else {
            consumer.subscribe(settings.text("topic"), settings.has("tags") ? settings.text("tags") : "*");
        }
        if (settings.has("orderly")) {
            consumer.registerMessageListener((MessageListenerOrderly) this::consumeInOrder);
        } else {
            consumer.registerMessageListener((MessageListenerConcurrently) this::consume);
        }
        try {
            consumer.start();
        } catch (Exception failure) {
            stop();
            throw failure;
        }
    }

    /** The enum is in another package from 5.1 on. */
    private void broadcast() throws ReflectiveOperationException {
        Class<?> model = DefaultMQPushConsumer.class.getMethod("getMessageModel").getReturnType();
        Method setter = DefaultMQPushConsumer.class.getMethod("setMessageModel", model);
        setter.invoke(consumer, model.getField("BROADCASTING").get(null));
    }

    private ConsumeConcurrentlyStatus consume(List<MessageExt> messages, ConsumeConcurrentlyContext context) {
        // The first retry would otherwise take ten seconds.
        context.setDelayLevelWhenNextConsume(1);
        return handle(messages.get(0))
                ? ConsumeConcurrentlyStatus.CONSUME_SUCCESS : ConsumeConcurrentlyStatus.RECONSUME_LATER;
    }

    private ConsumeOrderlyStatus consumeInOrder(List<MessageExt> messages, ConsumeOrderlyContext context) {
        return handle(messages.get(0))
                ? ConsumeOrderlyStatus.SUCCESS : ConsumeOrderlyStatus.SUSPEND_CURRENT_QUEUE_A_MOMENT;
    }

    private boolean handle(MessageExt message) {
        Note note = Note.of(message);
        if (replies && MessageUtil.getReplyToClient(message) != null) {
            try {
                byte[] reply = ("re: " + note.body).getBytes(StandardCharsets.UTF_8);
                replier.send(MessageUtil.createReplyMessage(message, reply));
            } catch (Exception failure) {
                note.body = "the reply failed: " + failure;
            }
        }
        Driver.report(actor, note);
        boolean isDeadLetter = note.topic.startsWith("%DLQ%");
        return isDeadLetter || note.retries >= Integer.parseInt(note.properties.getOrDefault("failures", "0"));
    }

    @Override
    public void stop() {
        consumer.shutdown();
        replier.shutdown();
    }
}
