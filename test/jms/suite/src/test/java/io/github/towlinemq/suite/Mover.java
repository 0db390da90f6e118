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
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Scanner;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.stream.Stream;
import javax.transaction.xa.XAException;
import javax.transaction.xa.XAResource;
import javax.transaction.xa.Xid;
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

    private final Scanner input = new Scanner(System.in, StandardCharsets.UTF_8);
    private final PrintStream output = new PrintStream(System.out, true, StandardCharsets.UTF_8);
    private final List<ActiveMQXAConnectionFactory> factories;
    private final Map<String, Integer> calls = new HashMap<>();
    private Link source;
    private Link target;
    private MessageConsumer consumer;
    private String pause;

    /** A connection to one of the brokers. */
    private record Link(XAConnection connection, XASession session, AtomicBoolean spoilt) {
        static Link open(ActiveMQXAConnectionFactory factory) throws JMSException {
            XAConnection connection = factory.createXAConnection();
            connection.start();
            return new Link(connection, connection.createXASession(), new AtomicBoolean());
        }

        /** Reports whether the broker still answers. A failover connection waits until it does. */
        boolean works() {
            try {
                if (spoilt.get()) {
                    connection.close();
                }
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
        // By default Narayana keeps an overruled commit in its log, and calls forget only at its administrator's word.
        arjPropertyManager.getCoordinatorEnvironmentBean().setMaintainHeuristics(false);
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
        while (input.hasNextLine()) {
            pause = input.nextLine();
            connect();
            output.println(pause.equals("recover") ? recover() : move());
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
            manager.getTransaction().enlistResource(new Watched(source));
            manager.getTransaction().enlistResource(new Watched(target));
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

    /** Returns a step's name, such as "end 2" for the second resource's end. */
    private String count(String call) {
        return call + " " + calls.merge(call, 1, Integer::sum);
    }

    private void reach(String step) {
        if (step.equals(pause)) {
            output.println("paused");
            input.nextLine();
        }
    }

    /** A session's resource, which reaches the steps that lie within the manager's commit. */
    private final class Watched implements XAResource {
        private final Link link;
        private final XAResource resource;

        Watched(Link link) {
            this.link = link;
            resource = link.session().getXAResource();
        }

        @Override
        public void start(Xid xid, int flags) throws XAException {
            resource.start(xid, flags);
        }

        @Override
        public void end(Xid xid, int flags) throws XAException {
            try {
                resource.end(xid, flags);
            } catch (XAException failure) {
                // Narayana sends no rollback after this, so the client would keep the message until it closes.
                link.spoilt().set(true);
                throw failure;
            }
            reach("after " + count("end"));
        }

        @Override
        public int prepare(Xid xid) throws XAException {
            int vote;
            try {
                vote = resource.prepare(xid);
            } catch (XAException failure) {
                // With this code the client refuses by itself after a failover, and nobody tells the broker.
                link.spoilt().compareAndSet(false, failure.errorCode == XAException.XA_RBINTEGRITY);
                throw failure;
            }
            reach("after " + count("prepare"));
            return vote;
        }

        @Override
        public void commit(Xid xid, boolean onePhase) throws XAException {
            String step = count("commit");
            reach("before " + step);
            resource.commit(xid, onePhase);
            reach("after " + step);
        }

        @Override
        public void rollback(Xid xid) throws XAException {
            resource.rollback(xid);
        }

        @Override
        public void forget(Xid xid) throws XAException {
            resource.forget(xid);
        }

        @Override
        public Xid[] recover(int flags) throws XAException {
            return resource.recover(flags);
        }

        @Override
        public boolean isSameRM(XAResource other) throws XAException {
            return other instanceof Watched watched && resource.isSameRM(watched.resource);
        }

        @Override
        public int getTransactionTimeout() throws XAException {
            return resource.getTransactionTimeout();
        }

        @Override
        public boolean setTransactionTimeout(int seconds) throws XAException {
            return resource.setTransactionTimeout(seconds);
        }
    }
}
