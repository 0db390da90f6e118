package io.github.towlinemq.suite;

import static io.github.towlinemq.suite.Checks.receive;

import com.arjuna.ats.arjuna.common.ObjectStoreEnvironmentBean;
import com.arjuna.ats.arjuna.common.arjPropertyManager;
import com.arjuna.ats.arjuna.common.recoveryPropertyManager;
import com.arjuna.ats.arjuna.recovery.RecoveryManager;
import com.arjuna.ats.arjuna.recovery.RecoveryModule;
import com.arjuna.ats.internal.arjuna.recovery.AtomicActionRecoveryModule;
import com.arjuna.ats.internal.arjuna.utils.UuidProcessId;
import com.arjuna.ats.internal.jta.recovery.arjunacore.JTANodeNameXAResourceOrphanFilter;
import com.arjuna.ats.internal.jta.recovery.arjunacore.JTATransactionLogXAResourceOrphanFilter;
import com.arjuna.ats.internal.jta.recovery.arjunacore.XARecoveryModule;
import com.arjuna.ats.jta.common.JTAEnvironmentBean;
import com.arjuna.ats.jta.common.jtaPropertyManager;
import com.arjuna.ats.jta.recovery.XAResourceRecoveryHelper;
import com.arjuna.common.internal.util.propertyservice.BeanPopulator;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.XAConnection;
import jakarta.jms.XASession;
import jakarta.transaction.HeuristicMixedException;
import jakarta.transaction.HeuristicRollbackException;
import jakarta.transaction.RollbackException;
import jakarta.transaction.TransactionManager;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Proxy;
import java.nio.charset.StandardCharsets;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import javax.transaction.xa.XAResource;
import org.apache.activemq.ActiveMQConnection;
import org.apache.activemq.ActiveMQXAConnectionFactory;
import org.apache.activemq.command.ActiveMQQueue;

/**
 * A program that moves messages from one broker to another under Narayana. Its arguments are the directory of its
 * log, the two brokers' ports, and whether it uses failover. It answers each line of input with one of output:
 *
 * <ul>
 *   <li>A step's name moves one message, and is answered with "paused" at that step. The next line lets it go on.
 *   <li>"move" moves one without a pause. Either way it ends with "committed", "rolled back" or "heuristic".
 *   <li>"recover" runs Narayana's recovery once, and is answered with "recovered".
 * </ul>
 */
final class Mover implements XAResourceRecoveryHelper {
    static final String SOURCE = "in";
    static final String TARGET = "out";
    /** The places where it can pause, in order. The decision is in the log at the start of the first commit. */
    static final List<String> STEPS = List.of("after receive", "after send", "after end 1", "after end 2",
            "after prepare 1", "after prepare 2", "before commit 1", "after commit 1", "after commit 2");

    private final BufferedReader input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    private final PrintStream output = new PrintStream(System.out, true, StandardCharsets.UTF_8);
    private final List<ActiveMQXAConnectionFactory> factories;
    private final Map<String, Integer> calls = new HashMap<>();
    private Link source;
    private Link target;
    private MessageConsumer consumer;
    private String pause;

    /** A connection to one of the brokers. */
    private record Link(XAConnection connection, XASession session) {
        static Link open(ActiveMQXAConnectionFactory factory) throws JMSException {
            XAConnection connection = factory.createXAConnection();
            connection.start();
            return new Link(connection, connection.createXASession());
        }

        /** Reports whether the broker still answers. A failover connection waits until it does. */
        boolean works() {
            try {
                ActiveMq.roundTrip((ActiveMQConnection) connection);
                return true;
            } catch (JMSException lost) {
                return false;
            }
        }
    }

    private Mover(List<ActiveMQXAConnectionFactory> factories) {
        this.factories = factories;
    }

    public static void main(String[] arguments) throws Exception {
        configure(arguments[0]);
        new Mover(Stream.of(arguments[1], arguments[2])
                .map(port -> ActiveMq.xaFactory(Integer.parseInt(port), Boolean.parseBoolean(arguments[3]))).toList())
                .serve();
        System.exit(0);
    }

    /** Narayana gets no socket and no timer of its own, so it recovers only when it is asked to. */
    private static void configure(String directory) throws Exception {
        System.setProperty(ObjectStoreEnvironmentBean.class.getSimpleName() + ".objectStoreDir", directory);
        BeanPopulator.getDefaultInstance(ObjectStoreEnvironmentBean.class).setObjectStoreDir(directory);
        arjPropertyManager.getCoreEnvironmentBean().setNodeIdentifier("mover");
        arjPropertyManager.getCoreEnvironmentBean().setProcessImplementation(new UuidProcessId());
        arjPropertyManager.getCoordinatorEnvironmentBean().setTransactionStatusManagerEnable(false);
        recoveryPropertyManager.getRecoveryEnvironmentBean().setRecoveryListener(false);
        recoveryPropertyManager.getRecoveryEnvironmentBean().setRecoveryModuleClassNames(
                List.of(AtomicActionRecoveryModule.class.getName(), XARecoveryModule.class.getName()));
        JTAEnvironmentBean jta = jtaPropertyManager.getJTAEnvironmentBean();
        jta.setXaRecoveryNodes(List.of("mover"));
        jta.setXaResourceOrphanFilters(
                List.of(new JTATransactionLogXAResourceOrphanFilter(), new JTANodeNameXAResourceOrphanFilter()));
        jta.setOrphanSafetyInterval(0);
        // Both brokers answer each scan, so a logged branch that neither lists has committed.
        jta.setXaAssumeRecoveryComplete(true);
        RecoveryManager.manager(RecoveryManager.DIRECT_MANAGEMENT);
    }

    private void serve() throws Exception {
        XARecoveryModule.getRegisteredXARecoveryModule().addXAResourceRecoveryHelper(this);
        for (String line = input.readLine(); line != null; line = input.readLine()) {
            connect();
            pause = line;
            output.println(line.equals("recover") ? recover() : move());
        }
    }

    /** Keeps each connection, and the consumer, for as long as it works. */
    private void connect() throws JMSException {
        if (source == null || !source.works()) {
            source = Link.open(factories.get(0));
            consumer = source.session().createConsumer(new ActiveMQQueue(SOURCE));
        }
        if (target == null || !target.works()) {
            target = Link.open(factories.get(1));
        }
    }

    private String move() throws Exception {
        TransactionManager manager = com.arjuna.ats.jta.TransactionManager.transactionManager();
        calls.clear();
        manager.begin();
        try {
            manager.getTransaction().enlistResource(watched(source.session().getXAResource()));
            manager.getTransaction().enlistResource(watched(target.session().getXAResource()));
            Message message = receive(consumer);
            reach("after receive");
            try (MessageProducer producer = target.session().createProducer(new ActiveMQQueue(TARGET))) {
                producer.send(message);
            }
            reach("after send");
        } catch (JMSException lost) {
            manager.setRollbackOnly();
        }
        try {
            manager.commit();
            return "committed";
        } catch (RollbackException undone) {
            return "rolled back";
        } catch (HeuristicMixedException | HeuristicRollbackException mixed) {
            return "heuristic";
        }
    }

    private static String recover() {
        List<RecoveryModule> modules = List.copyOf(RecoveryManager.manager().getModules());
        modules.forEach(RecoveryModule::periodicWorkFirstPass);
        modules.forEach(RecoveryModule::periodicWorkSecondPass);
        return "recovered";
    }

    @Override
    public boolean initialise(String settings) {
        return true;
    }

    @Override
    public XAResource[] getXAResources() {
        return new XAResource[] {source.session().getXAResource(), target.session().getXAResource()};
    }

    /** Returns a resource that reaches a step before and after each of the manager's calls. */
    private XAResource watched(XAResource resource) {
        return (XAResource) Proxy.newProxyInstance(getClass().getClassLoader(), new Class<?>[] {XAResource.class},
                (proxy, method, arguments) -> {
                    if (method.getName().equals("equals")) {
                        return proxy == arguments[0];
                    }
                    String call = method.getName() + " " + calls.merge(method.getName(), 1, Integer::sum);
                    reach("before " + call);
                    try {
                        Object result = method.invoke(resource, arguments);
                        reach("after " + call);
                        return result;
                    } catch (InvocationTargetException failure) {
                        throw failure.getCause();
                    }
                });
    }

    private void reach(String step) throws IOException {
        if (step.equals(pause)) {
            output.println("paused");
            input.readLine();
        }
    }
}
