package io.github.towlinemq.rocketmq;

import java.util.Collection;
import java.util.List;
import org.apache.rocketmq.client.consumer.DefaultLitePullConsumer;
import org.apache.rocketmq.client.exception.MQClientException;
import org.apache.rocketmq.common.message.MessageQueue;

/** A lite pull consumer, which subscribes to its topic or is assigned all of that one's queues. */
final class PullConsumer implements Actor {
    private static final long POLL_MILLIS = 200;

    private final DefaultLitePullConsumer consumer;
    private final Collection<MessageQueue> queues;

    PullConsumer(Settings settings) throws MQClientException {
        consumer = new DefaultLitePullConsumer(settings.text("group"), settings.signer());
        settings.applyTo(consumer);
        if (!settings.has("assigns")) {
            consumer.subscribe(settings.text("topic"), "*");
        }
        consumer.start();
        queues = consumer.fetchMessageQueues(settings.text("topic"));
        if (settings.has("assigns")) {
            consumer.assign(queues);
        }
    }

    @Override
    public List<Note> run(String command, List<Note> notes) throws MQClientException {
        switch (command) {
            case "poll" -> {
                return consumer.poll(POLL_MILLIS).stream().map(Note::of).toList();
            }
            case "commit" -> consumer.commitSync();
            case "seek" -> seek(notes.get(0));
            default -> throw new UnsupportedOperationException(command);
        }
        return List.of();
    }

    private void seek(Note place) throws MQClientException {
        MessageQueue queue = queues.stream().filter(each -> each.getQueueId() == place.queue).findAny().orElseThrow();
        consumer.seek(queue, place.time == 0 ? place.offset : consumer.offsetForTimestamp(queue, place.time));
    }

    @Override
    public void stop() {
        consumer.shutdown();
    }
}
