package io.github.towlinemq.suite;

import static io.github.towlinemq.suite.Checks.PATIENCE_MILLIS;
import static io.github.towlinemq.suite.Checks.await;
import static io.github.towlinemq.suite.Client.ACTIVEMQ;
import static org.junit.jupiter.api.Assertions.assertNotNull;
import static org.junit.jupiter.api.Assertions.assertTrue;

import jakarta.jms.Connection;
import jakarta.jms.JMSException;
import jakarta.jms.Queue;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.Callable;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import org.apache.activemq.ActiveMQConnection;
import org.apache.activemq.transport.DefaultTransportListener;
import org.junit.jupiter.api.function.Executable;

/** The base of the tests of what only ActiveMQ's client has. */
@Only(with = ACTIVEMQ, needs = "OpenWire")
abstract class ActiveMqTest extends BrokerTest {
    static final String POISON_CAUSE = "dlqDeliveryFailureCause";

    static String maximumRedeliveries(int count) {
        return "jms.redeliveryPolicy.maximumRedeliveries=" + count;
    }

    /** Returns what a connection's ExceptionListener hears. */
    static BlockingQueue<JMSException> failuresOf(Connection connection) throws JMSException {
        BlockingQueue<JMSException> failures = new LinkedBlockingQueue<>();
        connection.setExceptionListener(failures::add);
        return failures;
    }

    static <T> T next(BlockingQueue<T> events) throws InterruptedException {
        T event = events.poll(PATIENCE_MILLIS, TimeUnit.MILLISECONDS);
        assertNotNull(event, "nothing happened");
        return event;
    }

    /** Runs a step that may block, on a thread of its own. */
    static <T> Future<T> inBackground(Callable<T> step) {
        FutureTask<T> task = new FutureTask<>(step);
        Thread thread = new Thread(task, "background step");
        thread.setDaemon(true);
        thread.start();
        return task;
    }

    static <T> T resultOf(Future<T> step) throws Exception {
        return step.get(PATIENCE_MILLIS, TimeUnit.MILLISECONDS);
    }

    /** Runs a step that takes a failover connection's socket, and waits until the connection works again. */
    static void interrupt(Connection connection, Executable step) throws Throwable {
        CountDownLatch reconnected = new CountDownLatch(1);
        // The client reports no interruption if its reconnecting thread is the first to see that the socket has gone.
        ((ActiveMQConnection) connection).addTransportListener(new DefaultTransportListener() {
            @Override
            public void transportResumed() {
                reconnected.countDown();
            }
        });
        step.execute();
        assertTrue(reconnected.await(PATIENCE_MILLIS, TimeUnit.MILLISECONDS), "the client has not reconnected");
        ACTIVEMQ.roundTrip(connection);
    }

    final void awaitDepth(Queue queue, long depth) throws Exception {
        await(queue + " holds " + depth, () -> operator().depth(queue.getQueueName()) == depth);
    }
}
