import java.nio.file.Path;
import org.apache.activemq.broker.BrokerService;
import org.apache.activemq.store.kahadb.KahaDBPersistenceAdapter;

/** Runs ActiveMQ Classic on loopback. The arguments are a data directory, and the ports for AMQP and OpenWire. */
public final class Launcher {
    public static void main(String[] arguments) throws Exception {
        Path data = Path.of(arguments[0]);
        BrokerService service = new BrokerService();
        service.setUseJmx(false);
        service.setDataDirectoryFile(data.toFile());
        service.setPersistenceAdapter(journal(data));
        // The share of the heap that the distribution's activemq.xml gives to messages.
        service.getSystemUsage().getMemoryUsage().setPercentOfJvmHeap(70);
        service.addConnector("tcp://127.0.0.1:" + arguments[2]);
        service.addConnector("amqp://127.0.0.1:" + arguments[1]);
        service.start();
        service.waitUntilStopped();
    }

    /** Files filled in advance make each sync cheaper, as they do for the other brokers. */
    private static KahaDBPersistenceAdapter journal(Path data) {
        KahaDBPersistenceAdapter journal = new KahaDBPersistenceAdapter();
        journal.setDirectory(data.resolve("journal").toFile());
        journal.setJournalDiskSyncStrategy("always");
        journal.setPreallocationStrategy("zeros");
        return journal;
    }
}
