package io.github.towlinemq.suite;

import static io.github.towlinemq.suite.Checks.expect;
import static io.github.towlinemq.suite.Checks.expectNothing;
import static io.github.towlinemq.suite.Checks.expectOnly;
import static jakarta.jms.Session.AUTO_ACKNOWLEDGE;
import static javax.transaction.xa.XAResource.TMNOFLAGS;
import static javax.transaction.xa.XAResource.TMSTARTRSCAN;
import static javax.transaction.xa.XAResource.TMSUCCESS;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.XAConnection;
import jakarta.jms.XASession;
import java.util.List;
import java.util.stream.Stream;
import javax.transaction.xa.XAException;
import javax.transaction.xa.XAResource;
import org.apache.activemq.ActiveMQXAConnectionFactory;
import org.junit.jupiter.api.function.Executable;

/** The base of the tests that are their own XA manager. Most branches consume from one queue and send to another. */
abstract class BranchTest extends ActiveMqTest {
    final Branch branch = Branch.fresh();

    /** A connection with one session, and a consumer and a sender in that. */
    record Party(XAConnection connection, XASession session, XAResource resource) {
        List<Branch> recover() throws XAException {
            return Stream.of(resource.recover(TMSTARTRSCAN)).map(Branch::of).toList();
        }
    }

    final Party party() throws JMSException {
        return party(ActiveMq.xaFactory(broker().amqpPort(), false));
    }

    final Party party(Wire wire, boolean failover) throws JMSException {
        return party(ActiveMq.xaFactory(wire.port(), failover));
    }

    final Party party(ActiveMQXAConnectionFactory factory) throws JMSException {
        XAConnection connection = closing(factory.createXAConnection());
        connection.start();
        XASession session = connection.createXASession();
        return new Party(connection, session, session.getXAResource());
    }

    /** Consumes "input" and sends "output" in a branch, up to its end. Returns the consumer. */
    final MessageConsumer move(Party party, Branch within) throws Exception {
        send(queue("in"), "input");
        party.resource().start(within, TMNOFLAGS);
        MessageConsumer input = party.session().createConsumer(queue("in"));
        expect(input, "input");
        sender(party.session(), queue("out")).send("output");
        party.resource().end(within, TMSUCCESS);
        return input;
    }

    final void decide(XAResource resource, boolean commits) throws XAException {
        if (commits) {
            resource.commit(branch, false);
        } else {
            resource.rollback(branch);
        }
    }

    final void assertWithheld() throws Exception {
        for (String prefix : List.of("in", "out")) {
            try (MessageConsumer consumer = consumer(queue(prefix), AUTO_ACKNOWLEDGE, NO_PREFETCH)) {
                expectNothing(consumer);
            }
        }
        assertEquals(1, operator().depth(unique("in")));
    }

    final void assertMoved() throws Exception {
        assertOutcome(true);
    }

    final void assertOutcome(boolean committed) throws Exception {
        Message only = expectOnly(consumer(queue(committed ? "out" : "in")), committed ? "output" : "input");
        assertTrue(committed || only.getJMSRedelivered());
        assertEquals(0, operator().depth(unique(committed ? "in" : "out")));
    }

    static void assertCode(int code, Executable call) {
        XAException failure = assertThrows(XAException.class, call);
        assertEquals(code, failure.errorCode, failure::toString);
    }
}
