package io.github.towlinemq.rocketmq;

import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.apache.rocketmq.client.exception.MQClientException;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.client.producer.LocalTransactionState;
import org.apache.rocketmq.client.producer.SendCallback;
import org.apache.rocketmq.client.producer.SendResult;
import org.apache.rocketmq.client.producer.SendStatus;
import org.apache.rocketmq.client.producer.TransactionListener;
import org.apache.rocketmq.client.producer.TransactionMQProducer;
import org.apache.rocketmq.client.producer.selector.SelectMessageQueueByHash;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageExt;

/** Sends in each of the client's ways. A half message's properties say how its transaction ends. */
final class Producer implements Actor, TransactionListener {
    private static final long REPLY_MILLIS = 50_000;

    private final int actor;
    private final DefaultMQProducer producer;

    Producer(int actor, Settings settings) throws MQClientException {
        this.actor = actor;
        if (settings.has("transactional")) {
            TransactionMQProducer transactional = new TransactionMQProducer(settings.text("group"), settings.signer());
            transactional.setTransactionListener(this);
            producer = transactional;
        } else {
            producer = new DefaultMQProducer(settings.text("group"), settings.signer());
        }
        settings.applyTo(producer);
        producer.start();
    }

    @Override
    public List<Note> run(String command, List<Note> notes) throws Exception {
        List<Message> messages = notes.stream().map(Note::toMessage).toList();
        if (command.equals("batch")) {
            return List.of(placeOf(producer.send(messages)));
        }
        List<Note> results = new ArrayList<>();
        for (Message each : messages) {
            switch (command) {
                case "sync" -> results.add(placeOf(producer.send(each)));
                case "async" -> results.add(placeOf(sendAsynchronously(each)));
                case "oneway" -> producer.sendOneway(each);
                case "twice" -> results.addAll(List.of(placeOf(producer.send(each)), placeOf(producer.send(each))));
                case "keyed" -> results.add(
                        placeOf(producer.send(each, new SelectMessageQueueByHash(), each.getProperty("order"))));
                case "half" -> results.add(placeOf(producer.sendMessageInTransaction(each, null)));
                case "request" -> results.add(Note.of(producer.request(each, REPLY_MILLIS)));
                default -> throw new UnsupportedOperationException(command);
            }
        }
        return results;
    }

    private SendResult sendAsynchronously(Message message) throws Exception {
        CompletableFuture<SendResult> result = new CompletableFuture<>();
        producer.send(message, new SendCallback() {
            @Override
            public void onSuccess(SendResult sent) {
                result.complete(sent);
            }

            @Override
            public void onException(Throwable failure) {
                result.completeExceptionally(failure);
            }
        });
        return result.get();
    }

    private static Note placeOf(SendResult result) {
        if (result.getSendStatus() != SendStatus.SEND_OK) {
            throw new IllegalStateException(result.toString());
        }
        Note place = new Note();
        place.id = result.getMsgId();
        place.queue = result.getMessageQueue().getQueueId();
        place.offset = result.getQueueOffset();
        return place;
    }

    @Override
    public LocalTransactionState executeLocalTransaction(Message message, Object argument) {
        return stateOf(message.getProperty("local"));
    }

    @Override
    public LocalTransactionState checkLocalTransaction(MessageExt message) {
        Driver.report(actor, Note.of(message));
        return stateOf(message.getProperty("checked"));
    }

    private static LocalTransactionState stateOf(String word) {
        return switch (String.valueOf(word)) {
            case "commit" -> LocalTransactionState.COMMIT_MESSAGE;
            case "rollback" -> LocalTransactionState.ROLLBACK_MESSAGE;
            default -> LocalTransactionState.UNKNOW;
        };
    }

    @Override
    public void stop() {
        producer.shutdown();
    }
}
