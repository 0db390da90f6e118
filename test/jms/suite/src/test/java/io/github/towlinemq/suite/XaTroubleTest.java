package io.github.towlinemq.suite;

import static io.github.towlinemq.suite.Checks.assertMentions;
import static io.github.towlinemq.suite.Checks.expect;
import static io.github.towlinemq.suite.Checks.expectOnly;
import static javax.transaction.xa.XAResource.TMNOFLAGS;
import static javax.transaction.xa.XAResource.TMSUCCESS;
import static org.junit.jupiter.api.Assertions.assertEquals;

import io.github.towlinemq.harness.Binary;
import io.github.towlinemq.harness.Broker;
import jakarta.jms.JMSException;
import jakarta.jms.MessageConsumer;
import java.io.OutputStream;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import javax.transaction.xa.XAException;
import javax.transaction.xa.XAResource;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** XA when the broker refuses or stops, an operator decides, or a consumer is in two branches. */
class XaTroubleTest extends BranchTest {
    @Test
    void anotherUsersBranchIsAResourceManagersError() throws Exception {
        Broker guarded = closing(new Broker(user("owner") + user("other")));
        Party owner = party(ActiveMq.xaFactory(guarded.amqpPort(), false, "jms.userName=owner", "jms.password=owner"));
        Party other = party(ActiveMq.xaFactory(guarded.amqpPort(), false, "jms.userName=other", "jms.password=other"));
        owner.resource().start(branch, TMNOFLAGS);
        sender(owner.session(), queue()).send("output");
        owner.resource().end(branch, TMSUCCESS);
        owner.resource().prepare(branch);
        assertCode(XAException.XAER_RMERR, () -> other.resource().commit(branch, false));
        assertCode(XAException.XAER_RMERR, () -> other.resource().rollback(branch));
        assertEquals(List.of(), other.recover());
        assertEquals(List.of(branch), owner.recover());
    }

    @Test
    void oneBranchTooManyIsReportedAndFailsItsEnd() throws Exception {
        Party party = party();
        XAResource resource = party.resource();
        BlockingQueue<JMSException> failures = failuresOf(party.connection());
        Branch last = null;
        for (int open = 0; open < 8192; open++) {
            last = Branch.fresh();
            resource.start(last, TMNOFLAGS);
            resource.end(last, TMSUCCESS);
        }
        // The client waits for no answer to a start.
        resource.start(branch, TMNOFLAGS);
        assertMentions(next(failures), "limit of 8192", "xaErrorCode:" + XAException.XAER_RMERR);
        assertCode(XAException.XAER_NOTA, () -> resource.end(branch, TMSUCCESS));
        resource.rollback(last);
        resource.start(branch, TMNOFLAGS);
        resource.end(branch, TMSUCCESS);
    }

    @Test
    void aBrokerThatStopsIsAFailureAfterWhichAManagerAsksAgain() throws Exception {
        useOwnBroker();
        Party party = party();
        move(party, branch);
        party.resource().prepare(branch);
        assertEquals(0, broker().stop());
        assertCode(XAException.XAER_RMFAIL, () -> party.resource().commit(branch, false));
        assertCode(XAException.XAER_RMFAIL, party::recover);

        crashAndRestart();
        Party recovering = party();
        assertEquals(List.of(branch), recovering.recover());
        recovering.resource().commit(branch, false);
        assertMoved();
    }

    @ParameterizedTest
    @ValueSource(ints = {1, 2})
    void aRollbackMakesNoSecondBranchCommitAPreparedMessage(int batch) throws Exception {
        Party party = party();
        MessageConsumer input = move(party, branch);
        XAResource resource = party.resource();
        resource.prepare(branch);
        send(queue("in"), "second");
        resource.rollback(receiveIn(resource, input, "second"));

        Branch repeating = receiveIn(resource, input, Arrays.copyOf(new String[] {"input", "second"}, batch));
        assertCode(XAException.XA_RBROLLBACK, () -> resource.commit(repeating, true));
        party.session().close();
        resource.commit(branch, false);
        expectOnly(consumer(queue("in")), "second");
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aCopyThatAnOperatorHasTakenBackIsNotCommittedBesideTheNewOne(boolean repeated) throws Exception {
        Party party = party();
        MessageConsumer input = move(party, branch);
        XAResource resource = party.resource();
        resource.prepare(branch);
        operator().run("transaction", "rollback", branch.name(), "--yes");
        if (repeated) {
            resource.rollback(branch);
            Branch doubling = receiveIn(resource, input, "input", "input");
            assertCode(XAException.XA_RBROLLBACK, () -> resource.commit(doubling, true));
        } else {
            resource.commit(receiveIn(resource, input, "input"), true);
        }
        assertEquals(repeated ? 1 : 0, operator().depth(unique("in")));
    }

    @Test
    void aConsumerGoesOnWhileItsLastBranchIsInDoubt() throws Exception {
        Party party = party();
        MessageConsumer input = move(party, branch);
        party.resource().prepare(branch);
        send(queue("in"), "second");
        party.resource().commit(receiveIn(party.resource(), input, "second"), true);
        party.resource().commit(branch, false);
        assertMoved();
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void anOperatorsDecisionIsRecoveredAcrossAKillUntilTheManagerAgrees(boolean commits) throws Exception {
        useOwnBroker();
        Party party = party();
        move(party, branch).close();
        party.resource().prepare(branch);
        operator().run("transaction", commits ? "commit" : "rollback", branch.name(), "--yes");
        crashAndRestart();
        Party recovering = party();
        assertEquals(List.of(branch), recovering.recover());
        decide(recovering.resource(), commits);
        crashAndRestart();
        assertEquals(List.of(), party().recover());
        assertOutcome(commits);
    }

    /** Returns the configuration of a user who may send, and whose password is the name. */
    private static String user(String name) throws Exception {
        Process command = Binary.command("user", name, "--role", name).start();
        try (OutputStream password = command.getOutputStream()) {
            password.write(name.getBytes(StandardCharsets.UTF_8));
        }
        String table = new String(command.getInputStream().readAllBytes(), StandardCharsets.UTF_8);
        assertEquals(0, command.waitFor());
        return table + "[[role]]\nname = '" + name + "'\nsend = '#'\ncreate = '#'\n";
    }

    /** Receives in a new branch, up to its end. */
    private static Branch receiveIn(XAResource resource, MessageConsumer input, String... labels) throws Exception {
        Branch within = Branch.fresh();
        resource.start(within, TMNOFLAGS);
        expect(input, labels);
        resource.end(within, TMSUCCESS);
        return within;
    }
}
