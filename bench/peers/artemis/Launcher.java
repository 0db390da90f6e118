import java.nio.file.Path;
import java.util.concurrent.CountDownLatch;
import org.apache.activemq.artemis.api.core.RoutingType;
import org.apache.activemq.artemis.core.config.Configuration;
import org.apache.activemq.artemis.core.config.impl.ConfigurationImpl;
import org.apache.activemq.artemis.core.server.ActiveMQServers;
import org.apache.activemq.artemis.core.server.JournalType;
import org.apache.activemq.artemis.core.settings.impl.AddressSettings;

/** Runs Artemis on loopback. The arguments are a data directory, and the ports for AMQP and OpenWire. */
public final class Launcher {
    private static final int MIB = 1 << 20;

    public static void main(String[] arguments) throws Exception {
        Configuration configuration = new ConfigurationImpl();
        configuration.setBrokerInstance(Path.of(arguments[0]).toFile());
        configuration.setSecurityEnabled(false);
        configuration.setJMXManagementEnabled(false);
        configuration.setMaxDiskUsage(-1);
        configuration.addAcceptorConfiguration("amqp", acceptor(arguments[1], "AMQP"));
        configuration.addAcceptorConfiguration("openwire", acceptor(arguments[2], "OPENWIRE"));
        configuration.addAddressSetting("#", destinations());
        syncBeforeConfirming(configuration);

        ActiveMQServers.newActiveMQServer(configuration, true).start();
        new CountDownLatch(1).await();
    }

    /** The buffers and the credit are those of a broker made by "artemis create". */
    private static String acceptor(String port, String protocol) {
        return "tcp://127.0.0.1:" + port + "?" + String.join(";",
            "protocols=" + protocol, "amqpCredits=1000", "amqpLowCredits=300",
            "supportAdvisory=false", "suppressInternalManagementObjects=false",
            "tcpReceiveBufferSize=" + MIB, "tcpSendBufferSize=" + MIB);
    }

    private static AddressSettings destinations() {
        AddressSettings settings = new AddressSettings();
        settings.setDefaultAddressRoutingType(RoutingType.ANYCAST);
        settings.setDefaultQueueRoutingType(RoutingType.ANYCAST);
        settings.setAutoDeleteAddresses(false);
        settings.setAutoDeleteQueues(false);
        settings.setMaxReadPageMessages(-1);
        settings.setMaxReadPageBytes(20 * MIB);
        return settings;
    }

    /** The default flush timer of 3.3 ms suits a spinning disk, and would hold Artemis back on a fast one. */
    private static void syncBeforeConfirming(Configuration configuration) {
        configuration.setJournalType(JournalType.NIO);
        configuration.setJournalDatasync(true);
        configuration.setJournalSyncNonTransactional(true);
        configuration.setJournalBufferTimeout_NIO(20_000); // nanoseconds
        configuration.setJournalMinFiles(10);
        configuration.setJournalPoolFiles(100);
    }
}
