import jakarta.jms.BytesMessage;
import jakarta.jms.Connection;
import jakarta.jms.JMSException;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import java.net.URI;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.Random;
import java.util.Scanner;
import java.util.concurrent.FutureTask;
import org.apache.qpid.jms.JmsConnectionFactory;

/**
 * One producer and one consumer on Qpid JMS with its defaults. The process serves many rounds, so that its code is
 * compiled once for all brokers.
 *
 * <p>A line of input is a URL, a queue, the messages in a transaction (0 for none) and the nanoseconds to send for. The
 * answer is the count, the nanoseconds that it took, the p99 of a send or a commit, and the p50 and p99 end to end.
 */
public final class Launcher {
    private static final int SIZE = 1024;
    private static final long PATIENCE_MILLIS = 60_000;

    // A body starts with these fields.
    private static final int SEQUENCE_AT = 0;
    private static final int SENT_AT = 8;
    private static final int LAST_AT = 16;

    public static void main(String[] arguments) throws Exception {
        Scanner requests = new Scanner(System.in);
        while (requests.hasNext()) {
            System.out.println(round(URI.create(requests.next()), requests.next(), requests.nextInt(), requests.nextLong()));
        }
    }

    private static String round(URI url, String queue, int transaction, long duration) throws Exception {
        try (Connection sending = connect(url); Connection receiving = connect(url)) {
            Session out = session(sending, transaction);
            Session in = session(receiving, transaction);
            MessageProducer producer = out.createProducer(out.createQueue(queue));
            MessageConsumer consumer = in.createConsumer(in.createQueue(queue));
            receiving.start();

            FutureTask<Times> arrivals = new FutureTask<>(() -> receive(in, consumer, transaction));
            long began = System.nanoTime();
            new Thread(arrivals).start();
            Times confirmations = send(out, producer, transaction, began + duration);
            Times endToEnd = arrivals.get();
            long elapsed = System.nanoTime() - began;
            return endToEnd.count + " " + elapsed + " " + confirmations.percentile(99) + " "
                + endToEnd.percentile(50) + " " + endToEnd.percentile(99);
        }
    }

    private static Connection connect(URI url) throws JMSException {
        JmsConnectionFactory factory = new JmsConnectionFactory("amqp://" + url.getHost() + ":" + url.getPort());
        if (url.getUserInfo() == null) {
            return factory.createConnection();
        }
        String[] login = url.getUserInfo().split(":");
        return factory.createConnection(login[0], login[1]);
    }

    private static Session session(Connection connection, int transaction) throws JMSException {
        return connection.createSession(transaction > 0 ? Session.SESSION_TRANSACTED : Session.AUTO_ACKNOWLEDGE);
    }

    private static Times send(Session session, MessageProducer producer, int transaction, long until) throws JMSException {
        ByteBuffer body = ByteBuffer.allocate(SIZE);
        new Random(1).nextBytes(body.array());
        Times confirmations = new Times();
        boolean last = false;
        for (long sequence = 1; !last; sequence++) {
            long now = System.nanoTime();
            boolean confirms = transaction == 0 || sequence % transaction == 0;
            last = confirms && now - until >= 0;
            body.putLong(SEQUENCE_AT, sequence).putLong(SENT_AT, now).put(LAST_AT, (byte) (last ? 1 : 0));
            BytesMessage message = session.createBytesMessage();
            message.writeBytes(body.array());
            producer.send(message);
            if (confirms) {
                if (transaction > 0) {
                    session.commit();
                }
                confirmations.add(System.nanoTime() - now);
            }
        }
        return confirmations;
    }

    private static Times receive(Session session, MessageConsumer consumer, int transaction) throws JMSException {
        ByteBuffer body = ByteBuffer.allocate(SIZE);
        Times endToEnd = new Times();
        for (long sequence = 1; body.get(LAST_AT) == 0; sequence++) {
            BytesMessage message = (BytesMessage) consumer.receive(PATIENCE_MILLIS);
            if (message == null || message.readBytes(body.array()) != SIZE || body.getLong(SEQUENCE_AT) != sequence) {
                throw new JMSException("message " + sequence + " is missing, cut short or out of order");
            }
            endToEnd.add(System.nanoTime() - body.getLong(SENT_AT));
            if (transaction > 0 && sequence % transaction == 0) {
                session.commit();
            }
        }
        return endToEnd;
    }

    private static final class Times {
        private long[] values = new long[1 << 16];
        private int count;

        void add(long nanoseconds) {
            if (count == values.length) {
                values = Arrays.copyOf(values, 2 * count);
            }
            values[count++] = nanoseconds;
        }

        long percentile(int percent) {
            Arrays.sort(values, 0, count);
            return values[(int) ((long) count * percent / 100)];
        }
    }
}
