import jakarta.jms.BytesMessage;
import jakarta.jms.Connection;
import jakarta.jms.JMSException;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import jakarta.jms.XAConnection;
import jakarta.jms.XASession;
import java.net.URI;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.Scanner;
import java.util.concurrent.Callable;
import java.util.concurrent.FutureTask;
import java.util.concurrent.atomic.AtomicLong;
import javax.transaction.xa.XAResource;
import javax.transaction.xa.Xid;
import org.apache.activemq.ActiveMQConnectionFactory;
import org.apache.activemq.ActiveMQXAConnectionFactory;
import org.apache.qpid.jms.JmsConnectionFactory;

/**
 * Producers and one consumer, each on its own connection, with the client's defaults. A tcp: URL chooses ActiveMQ's
 * client, and any other Qpid JMS. The process serves many rounds, so that its code is compiled once for all brokers.
 *
 * <p>A line of input has the fields of a Round. The answer is the count, the nanoseconds that it took, the p99 of a
 * send or a commit, and the p50 and p99 end to end.
 */
public final class Launcher {
    private static final int SIZE = 1024;
    private static final long PATIENCE_MILLIS = 60_000;

    // A body starts with these fields.
    private static final int SEQUENCE_AT = 0;
    private static final int SENT_AT = 8;
    private static final int LAST_AT = 16;
    private static final int PRODUCER_AT = 17;

    /** A transaction has so many messages, or 0 for none. The duration is that of the sending, in nanoseconds. */
    private record Round(URI url, String queue, int producers, int transaction, boolean xa, long duration) { }

    public static void main(String[] arguments) throws Exception {
        Scanner in = new Scanner(System.in);
        while (in.hasNext()) {
            System.out.println(run(new Round(URI.create(in.next()), in.next(), in.nextInt(), in.nextInt(), in.nextBoolean(), in.nextLong())));
        }
    }

    private static String run(Round round) throws Exception {
        List<Party> parties = new ArrayList<>();
        try {
            for (int index = 0; index <= round.producers; index++) {
                parties.add(new Party(round, index));
            }
            return measure(round, parties);
        } finally {
            for (Party each : parties) {
                each.connection.close();
            }
        }
    }

    /** The last party consumes. */
    private static String measure(Round round, List<Party> parties) throws Exception {
        long began = System.nanoTime();
        FutureTask<Times> arrivals = start(parties.get(round.producers)::receive);
        List<FutureTask<Times>> sends = new ArrayList<>();
        for (Party each : parties.subList(0, round.producers)) {
            sends.add(start(() -> each.send(began + round.duration)));
        }
        Times confirmations = new Times();
        for (FutureTask<Times> each : sends) {
            confirmations.addAll(each.get());
        }
        Times endToEnd = arrivals.get();
        long elapsed = System.nanoTime() - began;
        return endToEnd.count + " " + elapsed + " " + confirmations.percentile(99) + " "
            + endToEnd.percentile(50) + " " + endToEnd.percentile(99);
    }

    private static FutureTask<Times> start(Callable<Times> work) {
        FutureTask<Times> task = new FutureTask<>(work);
        new Thread(task).start();
        return task;
    }

    /** A producer or the consumer. */
    private static final class Party {
        private final Round round;
        private final int index;
        private final Connection connection;
        private final Session session;
        private MessageProducer producer;
        private MessageConsumer consumer;
        private Branch branch;

        Party(Round round, int index) throws JMSException {
            this.round = round;
            this.index = index;
            connection = connect(round);
            session = round.xa
                ? ((XAConnection) connection).createXASession()
                : connection.createSession(round.transaction > 0, Session.AUTO_ACKNOWLEDGE);
            if (index < round.producers) {
                producer = session.createProducer(session.createQueue(round.queue));
            } else {
                consumer = session.createConsumer(session.createQueue(round.queue));
                connection.start();
            }
        }

        private static Connection connect(Round round) throws JMSException {
            URI url = round.url;
            if (round.xa) {
                return new ActiveMQXAConnectionFactory(url).createXAConnection();
            }
            if (url.getScheme().equals("tcp")) {
                return new ActiveMQConnectionFactory(url).createConnection();
            }
            JmsConnectionFactory factory = new JmsConnectionFactory("amqp://" + url.getHost() + ":" + url.getPort());
            if (url.getUserInfo() == null) {
                return factory.createConnection();
            }
            String[] login = url.getUserInfo().split(":");
            return factory.createConnection(login[0], login[1]);
        }

        Times send(long until) throws Exception {
            ByteBuffer body = ByteBuffer.allocate(SIZE);
            new Random(1).nextBytes(body.array());
            body.putInt(PRODUCER_AT, index);
            Times confirmations = new Times();
            boolean last = false;
            for (long sequence = 1; !last; sequence++) {
                long now = System.nanoTime();
                boolean confirms = round.transaction == 0 || sequence % round.transaction == 0;
                last = confirms && now - until >= 0;
                body.putLong(SEQUENCE_AT, sequence).putLong(SENT_AT, now).put(LAST_AT, (byte) (last ? 1 : 0));
                BytesMessage message = session.createBytesMessage();
                message.writeBytes(body.array());
                enlist();
                producer.send(message);
                if (confirms) {
                    commit();
                    confirmations.add(System.nanoTime() - now);
                }
            }
            return confirmations;
        }

        Times receive() throws Exception {
            ByteBuffer body = ByteBuffer.allocate(SIZE);
            Times endToEnd = new Times();
            long[] sequences = new long[round.producers];
            for (int ended = 0; ended < round.producers; ended += body.get(LAST_AT)) {
                enlist();
                BytesMessage message = (BytesMessage) consumer.receive(PATIENCE_MILLIS);
                boolean whole = message != null && message.readBytes(body.array()) == SIZE;
                if (!whole || body.getLong(SEQUENCE_AT) != ++sequences[body.getInt(PRODUCER_AT)]) {
                    throw new JMSException("message " + (endToEnd.count + 1) + " is missing, cut short or out of order");
                }
                endToEnd.add(System.nanoTime() - body.getLong(SENT_AT));
                if (round.transaction > 0 && endToEnd.count % round.transaction == 0) {
                    commit();
                }
            }
            return endToEnd;
        }

        private void enlist() throws Exception {
            if (round.xa && branch == null) {
                branch = Branch.next();
                ((XASession) session).getXAResource().start(branch, XAResource.TMNOFLAGS);
            }
        }

        /** In XA it does what a transaction manager does for one of several resources, without that one's own log. */
        private void commit() throws Exception {
            if (round.xa) {
                XAResource resource = ((XASession) session).getXAResource();
                resource.end(branch, XAResource.TMSUCCESS);
                resource.prepare(branch);
                resource.commit(branch, false);
                branch = null;
            } else if (round.transaction > 0) {
                session.commit();
            }
        }
    }

    private record Branch(long number) implements Xid {
        private static final AtomicLong LAST = new AtomicLong(System.currentTimeMillis() << 16);

        static Branch next() {
            return new Branch(LAST.incrementAndGet());
        }

        @Override
        public int getFormatId() {
            return 1;
        }

        @Override
        public byte[] getGlobalTransactionId() {
            return ByteBuffer.allocate(32).putLong(number).array();
        }

        @Override
        public byte[] getBranchQualifier() {
            return new byte[] {1};
        }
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

        void addAll(Times other) {
            for (int index = 0; index < other.count; index++) {
                add(other.values[index]);
            }
        }

        long percentile(int percent) {
            Arrays.sort(values, 0, count);
            return values[(int) ((long) count * percent / 100)];
        }
    }
}
