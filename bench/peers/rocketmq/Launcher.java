import java.io.IOException;
import java.lang.reflect.Field;
import java.net.InetSocketAddress;
import java.nio.file.Files;
import java.nio.file.Path;
import org.apache.rocketmq.auth.config.AuthConfig;
import org.apache.rocketmq.broker.BrokerController;
import org.apache.rocketmq.common.BrokerConfig;
import org.apache.rocketmq.common.MQVersion;
import org.apache.rocketmq.common.namesrv.NamesrvConfig;
import org.apache.rocketmq.namesrv.NamesrvController;
import org.apache.rocketmq.remoting.netty.NettyClientConfig;
import org.apache.rocketmq.remoting.netty.NettyServerConfig;
import org.apache.rocketmq.store.DefaultMessageStore;
import org.apache.rocketmq.store.config.FlushDiskType;
import org.apache.rocketmq.store.config.MessageStoreConfig;
import org.apache.rocketmq.store.ha.DefaultHAService;

/**
 * RocketMQ's name server and one broker in one process, on loopback, with synchronous flush and SQL filters.
 *
 * <p>The arguments are the data directory, the ports of the name server, the broker and replication, and a file to
 * create once clients are served. The broker also takes the port two below its own.
 */
public final class Launcher {
    private static final String LOOPBACK = "127.0.0.1";

    public static void main(String[] arguments) {
        try {
            start(arguments[0], Integer.parseInt(arguments[1]), Integer.parseInt(arguments[2]), Integer.parseInt(arguments[3]));
            Files.createFile(Path.of(arguments[4]));
        } catch (Throwable failure) {
            failure.printStackTrace();
            System.exit(1);
        }
    }

    private static void start(String data, int namesPort, int brokerPort, int replicationPort) throws Exception {
        // Answers carry this version, and clients use SQL filters only if it is high enough.
        System.setProperty("rocketmq.remoting.version", String.valueOf(MQVersion.CURRENT_VERSION));

        BrokerConfig config = new BrokerConfig();
        config.setBrokerName("broker-a");
        config.setBrokerIP1(LOOPBACK);
        config.setBrokerIP2(LOOPBACK);
        config.setNamesrvAddr(LOOPBACK + ":" + namesPort);
        config.setEnablePropertyFilter(true);
        // Otherwise a send that has waited 200 ms for a thread is refused, which happens on a small, busy machine.
        config.setBrokerFastFailureEnable(false);

        MessageStoreConfig store = new MessageStoreConfig();
        store.setStorePathRootDir(data + "/store");
        store.setFlushDiskType(FlushDiskType.SYNC_FLUSH);
        store.setHaListenPort(replicationPort);

        AuthConfig auth = new AuthConfig();
        auth.setConfigName(config.getBrokerName());
        auth.setAuthConfigPath(data + "/store/config");

        // With the scan on, the name server keeps dialling itself at the machine's outward address.
        NettyClientConfig dialler = new NettyClientConfig();
        dialler.setScanAvailableNameSrv(false);

        NamesrvController names = new NamesrvController(new NamesrvConfig(), listener(namesPort), dialler);
        BrokerController broker = new BrokerController(config, listener(brokerPort), new NettyClientConfig(), store, auth);
        if (!names.initialize() || !broker.initialize()) {
            throw new IllegalStateException("RocketMQ did not initialise");
        }
        confineReplication(broker.getMessageStore(), replicationPort);
        names.start();
        broker.start();
        while (names.getRouteInfoManager().pickupTopicRouteData("TBW102") == null) {
            broker.registerBrokerAll(true, false, true);
            Thread.sleep(200);
        }
    }

    private static NettyServerConfig listener(int port) {
        NettyServerConfig config = new NettyServerConfig();
        config.setBindAddress(LOOPBACK);
        config.setListenPort(port);
        return config;
    }

    /** The replication listener takes every interface, has no setting for its address, and is made when the store starts. */
    private static void confineReplication(Object store, int port) throws ReflectiveOperationException {
        field(DefaultMessageStore.class, "haService").set(store, new DefaultHAService() {
            @Override
            public void init(DefaultMessageStore owner) throws IOException {
                super.init(owner);
                try {
                    Field acceptor = field(DefaultHAService.class, "acceptSocketService");
                    field(acceptor.getType(), "socketAddressListen").set(acceptor.get(this), new InetSocketAddress(LOOPBACK, port));
                } catch (ReflectiveOperationException failure) {
                    throw new IOException(failure);
                }
            }
        });
    }

    private static Field field(Class<?> type, String name) throws NoSuchFieldException {
        Field field = type.getDeclaredField(name);
        field.setAccessible(true);
        return field;
    }
}
