import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.BitSet;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.Scanner;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.consumer.MessageSelector;
import org.apache.rocketmq.client.consumer.listener.ConsumeConcurrentlyContext;
import org.apache.rocketmq.client.consumer.listener.ConsumeConcurrentlyStatus;
import org.apache.rocketmq.client.consumer.listener.MessageListenerConcurrently;
import org.apache.rocketmq.client.exception.MQClientException;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.client.producer.SendCallback;
import org.apache.rocketmq.client.producer.SendResult;
import org.apache.rocketmq.client.producer.SendStatus;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageExt;

/**
 * One asynchronous producer and one push consumer for each name server, which stay from round to round. Apart from the
 * time that a send may take, they have the client's defaults.
 *
 * <p>A line of input has the name server, whether the consumer has an SQL filter that takes every other message, the
 * most sends in flight, and the nanoseconds to send for. The answer is the count of sends, the nanoseconds until the
 * last had arrived, the p99 of a send, and the p50 and p99 end to end.
 */
public final class Launcher {
    private static final String TOPIC = "bench";
    private static final int SIZE = 1024;
    private static final int PATIENCE_MILLIS = 60_000;

    // A body starts with these fields.
    private static final int ROUND_AT = 0;
    private static final int SEQUENCE_AT = 4;
    private static final int SENT_AT = 8;

    public static void main(String[] arguments) {
        Map<String, Pair> pairs = new HashMap<>();
        try (Scanner in = new Scanner(System.in)) {
            for (int number = 1; in.hasNext(); number++) {
                String server = in.next();
                boolean filters = in.nextBoolean();
                if (!pairs.containsKey(server)) {
                    pairs.put(server, new Pair(server, filters));
                }
                System.out.println(pairs.get(server).run(new Round(number, filters, in.nextInt()), in.nextLong()));
            }
        } catch (Exception failure) {
            failure.printStackTrace();
        }
        // The client's threads would keep the process alive.
        System.exit(1);
    }

    private static final class Pair implements MessageListenerConcurrently {
        private final DefaultMQProducer producer = new DefaultMQProducer("producers");
        private volatile Round round;

        Pair(String server, boolean filters) throws Exception {
            producer.setNamesrvAddr(server);
            producer.setSendMsgTimeout(PATIENCE_MILLIS);
            producer.start();
            // In RocketMQ the first send makes the topic, and a consumer that starts before its route waits long.
            producer.send(new Message(TOPIC, new byte[SIZE]));
            awaitRoute();

            DefaultMQPushConsumer consumer = new DefaultMQPushConsumer("consumers");
            consumer.setNamesrvAddr(server);
            consumer.subscribe(TOPIC, filters ? MessageSelector.bySql("gray is not null and gray = 'dev1'") : MessageSelector.byTag("*"));
            consumer.registerMessageListener(this);
            consumer.start();
        }

        private void awaitRoute() throws Exception {
            for (long deadline = System.currentTimeMillis() + PATIENCE_MILLIS; ; Thread.sleep(100)) {
                try {
                    producer.fetchPublishMessageQueues(TOPIC);
                    return;
                } catch (MQClientException missing) {
                    if (System.currentTimeMillis() > deadline) {
                        throw missing;
                    }
                }
            }
        }

        String run(Round next, long duration) throws Exception {
            round = next;
            byte[] filling = new byte[SIZE];
            new Random(1).nextBytes(filling);
            long began = System.nanoTime();
            int sent = 0;
            for (; System.nanoTime() - began < duration || sent % 2 != 0; sent++) {
                next.send(producer, filling.clone(), sent);
            }
            next.await(sent);
            return sent + " " + (System.nanoTime() - began) + " " + next.confirmations.percentile(99) + " "
                + next.endToEnd.percentile(50) + " " + next.endToEnd.percentile(99);
        }

        @Override
        public ConsumeConcurrentlyStatus consumeMessage(List<MessageExt> messages, ConsumeConcurrentlyContext context) {
            Round current = round;
            for (MessageExt each : messages) {
                ByteBuffer body = ByteBuffer.wrap(each.getBody());
                if (current != null && body.getInt(ROUND_AT) == current.number) {
                    current.arrive(body);
                }
            }
            return ConsumeConcurrentlyStatus.CONSUME_SUCCESS;
        }
    }

    private static final class Round {
        private final int number;
        private final boolean filters;
        private final int inFlight;
        private final Semaphore window;
        private final Semaphore arrivals = new Semaphore(0);
        private final BitSet seen = new BitSet();
        private final Times confirmations = new Times();
        private final Times endToEnd = new Times();
        private volatile Throwable failure;

        Round(int number, boolean filters, int inFlight) {
            this.number = number;
            this.filters = filters;
            this.inFlight = inFlight;
            window = new Semaphore(inFlight);
        }

        /** The producer takes the queues in turn, so runs of four give each queue messages of both kinds. */
        private static boolean isGray(int sequence) {
            return (sequence + sequence / 4) % 2 == 0;
        }

        void send(DefaultMQProducer producer, byte[] body, int sequence) throws Exception {
            window.acquire();
            long now = System.nanoTime();
            ByteBuffer.wrap(body).putInt(ROUND_AT, number).putInt(SEQUENCE_AT, sequence).putLong(SENT_AT, now);
            Message message = new Message(TOPIC, body);
            message.putUserProperty("gray", isGray(sequence) ? "dev1" : "dev2");
            producer.send(message, new SendCallback() {
                @Override
                public void onSuccess(SendResult result) {
                    if (result.getSendStatus() != SendStatus.SEND_OK) {
                        failure = new IllegalStateException("a send was not synced: " + result);
                    }
                    confirmations.add(System.nanoTime() - now);
                    window.release();
                }

                @Override
                public void onException(Throwable cause) {
                    failure = cause;
                    window.release();
                }
            });
        }

        synchronized void arrive(ByteBuffer body) {
            int sequence = body.getInt(SEQUENCE_AT);
            if (seen.get(sequence) || (filters && !isGray(sequence))) {
                failure = new IllegalStateException("message " + sequence + " came twice, or against the filter");
            }
            seen.set(sequence);
            endToEnd.add(System.nanoTime() - body.getLong(SENT_AT));
            arrivals.release();
        }

        /** It waits for as long as messages keep arriving. */
        void await(int sent) throws InterruptedException {
            window.acquire(inFlight);
            for (int left = filters ? sent / 2 : sent; left > 0 && failure == null; left--) {
                if (!arrivals.tryAcquire(PATIENCE_MILLIS, TimeUnit.MILLISECONDS)) {
                    failure = new IllegalStateException(left + " messages are missing");
                }
            }
            if (failure != null) {
                throw new IllegalStateException(failure);
            }
        }
    }

    private static final class Times {
        private long[] values = new long[1 << 16];
        private int count;

        synchronized void add(long nanoseconds) {
            if (count == values.length) {
                values = Arrays.copyOf(values, 2 * count);
            }
            values[count++] = nanoseconds;
        }

        synchronized long percentile(int percent) {
            Arrays.sort(values, 0, count);
            return values[(int) ((long) count * percent / 100)];
        }
    }
}
