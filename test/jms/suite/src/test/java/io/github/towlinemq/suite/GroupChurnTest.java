package io.github.towlinemq.suite;

import static io.github.towlinemq.suite.Checks.label;
import static io.github.towlinemq.suite.Draft.grouped;
import static io.github.towlinemq.suite.Draft.ordered;
import static jakarta.jms.Session.CLIENT_ACKNOWLEDGE;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import jakarta.jms.Connection;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Queue;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.stream.IntStream;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Groups while consumers join, close and die. One thread drives them all, so it knows what each one holds. */
class GroupChurnTest extends BrokerTest {
    private static final int GROUPS = 20;
    private static final int MESSAGES_PER_GROUP = 60;
    private static final int CLOSE_GROUP_EVERY = 17;
    private static final int CHURN_EVERY = 40;

    private final Random random = new Random(1);
    private final List<Worker> workers = new ArrayList<>();
    /** For each group, the number of its last acknowledged message. */
    private final Map<String, Integer> finished = new HashMap<>();
    private int finishedCount;

    private record Worker(Wire wire, Connection connection, MessageConsumer consumer, List<Message> held) {
    }

    @ParameterizedTest
    @CsvSource({"churn, false", "churn.rebalance, false", "churn.hashed, false", "churn, true"})
    void noGroupIsAtTwoConsumersAndReturnedMessagesComeFirst(String policy, boolean ordering) throws Exception {
        Queue queue = queue(policy);
        String[] labels = IntStream.range(0, GROUPS * MESSAGES_PER_GROUP)
                .mapToObj(index -> "G" + index % GROUPS + "-" + (index / GROUPS + 1)).toArray(String[]::new);
        sender(queue).pipeline(labels, label -> ordering ? ordered(label)
                : number(label) % CLOSE_GROUP_EVERY == 0 ? grouped(label).closingItsGroup() : grouped(label));

        join(queue);
        join(queue);
        for (int step = 1; finishedCount < labels.length; step++) {
            assertTrue(step < 100 * labels.length, () -> "stalled at " + finished);
            if (step % CHURN_EVERY == 0) {
                churn(queue);
            }
            work(workers.get(random.nextInt(workers.size())), ordering);
        }
        assertEquals(List.of(), contents(queue));
    }

    private void work(Worker worker, boolean ordering) throws JMSException {
        Message message = Checks.poll(worker.consumer());
        if (message != null) {
            String group = Draft.groupOf(label(message));
            for (Worker other : workers) {
                assertTrue(other == worker && !ordering || heldOf(other, group) == 0, group + " is in flight twice");
            }
            assertEquals(group + (finished.getOrDefault(group, 0) + heldOf(worker, group) + 1), label(message));
            worker.held().add(message);
        }
        if (!worker.held().isEmpty() && random.nextInt(4) == 0) {
            worker.held().get(0).acknowledge();
            // The answer to a request proves that the acknowledgements will not be lost with the connection.
            CLIENT.roundTrip(worker.connection());
            for (Message done : worker.held()) {
                finished.put(Draft.groupOf(label(done)), number(label(done)));
                finishedCount++;
            }
            worker.held().clear();
        }
    }

    private void churn(Queue queue) throws Exception {
        if (workers.size() < 2 || workers.size() < 5 && random.nextBoolean()) {
            join(queue);
            return;
        }
        Worker leaving = workers.remove(random.nextInt(workers.size()));
        if (random.nextBoolean()) {
            leaving.connection().close();
        }
        leaving.wire().close();
    }

    private void join(Queue queue) throws Exception {
        Wire wire = wire();
        Connection connection = connect(wire, "jms.prefetchPolicy.all=10");
        MessageConsumer consumer = connection.createSession(CLIENT_ACKNOWLEDGE).createConsumer(queue);
        workers.add(new Worker(wire, connection, consumer, new ArrayList<>()));
    }

    private static int heldOf(Worker worker, String group) throws JMSException {
        int count = 0;
        for (Message message : worker.held()) {
            count += Draft.groupOf(label(message)).equals(group) ? 1 : 0;
        }
        return count;
    }

    private static int number(String label) {
        return Integer.parseInt(label.substring(Draft.groupOf(label).length()));
    }
}
