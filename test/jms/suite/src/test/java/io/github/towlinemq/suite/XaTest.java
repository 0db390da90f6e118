package io.github.towlinemq.suite;

import static io.github.towlinemq.suite.Checks.await;
import static io.github.towlinemq.suite.Checks.deliveryCount;
import static io.github.towlinemq.suite.Checks.expect;
import static io.github.towlinemq.suite.Checks.expectOnly;
import static io.github.towlinemq.suite.Draft.draft;
import static javax.transaction.xa.XAResource.TMJOIN;
import static javax.transaction.xa.XAResource.TMNOFLAGS;
import static javax.transaction.xa.XAResource.TMRESUME;
import static javax.transaction.xa.XAResource.TMSUCCESS;
import static javax.transaction.xa.XAResource.TMSUSPEND;
import static javax.transaction.xa.XAResource.XA_OK;
import static javax.transaction.xa.XAResource.XA_RDONLY;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import jakarta.jms.MessageConsumer;
import java.util.List;
import java.util.concurrent.Future;
import javax.transaction.xa.XAException;
import javax.transaction.xa.XAResource;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** XA's steps, across disconnects, kills and failovers. */
class XaTest extends BranchTest {
    @EverySize
    void twoPhasesWithholdEverythingUntilTheCommit() throws Exception {
        Party party = party();
        move(party, branch);
        assertEquals(XA_OK, party.resource().prepare(branch));
        assertWithheld();
        assertTrue(party.recover().contains(branch));
        party.resource().commit(branch, false);
        assertFalse(party.recover().contains(branch));
        assertMoved();
    }

    @Test
    void onePhaseCommits() throws Exception {
        Party party = party();
        move(party, branch);
        assertWithheld();
        party.resource().commit(branch, true);
        assertMoved();
    }

    @Test
    void aBranchWithoutWorkIsReadOnlyAndOver() throws Exception {
        XAResource resource = party().resource();
        resource.start(branch, TMNOFLAGS);
        resource.end(branch, TMSUCCESS);
        assertEquals(XA_RDONLY, resource.prepare(branch));
        assertCode(XAException.XAER_NOTA, () -> resource.commit(branch, false));
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void afterARollbackALiveConsumerTriesAgain(boolean prepared) throws Exception {
        Party party = party();
        MessageConsumer input = move(party, branch);
        if (prepared) {
            party.resource().prepare(branch);
        }
        party.resource().rollback(branch);
        assertWithheld();

        Branch again = Branch.fresh();
        party.resource().start(again, TMNOFLAGS);
        assertEquals(2, deliveryCount(expectOnly(input, "input")));
        sender(party.session(), queue("out")).send("output");
        party.resource().end(again, TMSUCCESS);
        party.resource().commit(again, true);
        assertMoved();
    }

    @ParameterizedTest
    @CsvSource({"true, true", "true, false", "false, true", "false, false"})
    void aBranchOutlivesAConsumerThatClosesBeforeOrAfterItsEnd(boolean before, boolean commits) throws Exception {
        send(queue("in"), "input");
        Party party = party();
        party.resource().start(branch, TMNOFLAGS);
        MessageConsumer input = party.session().createConsumer(queue("in"));
        expect(input, "input");
        sender(party.session(), queue("out")).send("output");
        if (before) {
            input.close();
        }
        party.resource().end(branch, TMSUCCESS);
        party.session().close();
        party.resource().prepare(branch);
        assertWithheld();
        decide(party.resource(), commits);
        assertOutcome(commits);
    }

    @Test
    void aSuspendedBranchResumesAfterAnother() throws Exception {
        Party party = party();
        XAResource resource = party.resource();
        Sender sender = sender(party.session(), queue());
        Branch inner = Branch.fresh();
        resource.start(branch, TMNOFLAGS);
        sender.send("before");
        resource.end(branch, TMSUSPEND);
        resource.start(inner, TMNOFLAGS);
        sender.send("inner");
        resource.end(inner, TMSUCCESS);
        resource.commit(inner, true);
        resource.start(branch, TMRESUME);
        sender.send("after");
        resource.end(branch, TMSUCCESS);
        resource.prepare(branch);
        resource.commit(branch, false);
        expectOnly(consumer(queue()), "inner", "before", "after");
    }

    @Test
    void aConsumerGoesOnInAResumedBranch() throws Exception {
        Party party = party();
        MessageConsumer input = move(party, branch);
        send(queue("in"), "second");
        party.resource().start(branch, TMRESUME);
        expect(input, "second");
        party.resource().end(branch, TMSUCCESS);
        party.resource().commit(branch, true);
        assertMoved();
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void anotherConnectionJoinsAndAThirdDecides(boolean commits) throws Exception {
        send(queue("in"), "input");
        Party first = party();
        Party second = party();
        assertTrue(first.resource().isSameRM(second.resource()));
        first.resource().start(branch, TMNOFLAGS);
        MessageConsumer input = first.session().createConsumer(queue("in"));
        expect(input, "input");
        second.resource().start(branch, TMJOIN);
        sender(second.session(), queue("out")).send("output");
        second.resource().end(branch, TMSUCCESS);
        first.resource().end(branch, TMSUCCESS);
        input.close();

        XAResource third = party().resource();
        third.prepare(branch);
        assertWithheld();
        decide(third, commits);
        assertOutcome(commits);
    }

    @Test
    void aBrokerIsOneResourceManagerAcrossRestartsAndAnotherBrokerIsNot() throws Exception {
        XAResource shared = party().resource();
        useOwnBroker();
        XAResource own = party(wire(), true).resource();
        assertFalse(own.isSameRM(shared));
        crashAndRestart();
        assertTrue(own.isSameRM(party().resource()));
    }

    @Test
    void eachErrorHasItsCode() throws Exception {
        Party party = party();
        XAResource resource = party.resource();
        assertCode(XAException.XAER_NOTA, () -> resource.prepare(branch));
        assertCode(XAException.XAER_NOTA, () -> resource.commit(branch, true));
        assertCode(XAException.XAER_NOTA, () -> resource.rollback(branch));
        assertCode(XAException.XAER_NOTA, () -> resource.forget(branch));
        assertCode(XAException.XAER_INVAL, () -> resource.prepare(new Branch("x".repeat(65))));

        move(party, branch);
        assertCode(XAException.XAER_PROTO, () -> resource.commit(branch, false));
        resource.prepare(branch);
        assertCode(XAException.XAER_PROTO, () -> resource.prepare(branch));
        assertCode(XAException.XAER_PROTO, () -> resource.forget(branch));
        resource.commit(branch, false);
        assertMoved();

        Branch refused = Branch.fresh();
        resource.start(refused, TMNOFLAGS);
        sender(party.session(), null).sendTo(queue("manual"), draft("refused"));
        resource.end(refused, TMSUCCESS);
        assertCode(XAException.XA_RBROLLBACK, () -> resource.prepare(refused));
    }

    @Test
    void unpreparedWorkRollsBackWhenItsConnectionEnds() throws Exception {
        Wire wire = wire();
        move(party(wire, false), branch);
        wire.cut();
        assertOutcome(false);
        assertCode(XAException.XA_RBROLLBACK, () -> party().resource().prepare(branch));
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void preparedWorkStaysWithheldAcrossADisconnectAndKills(boolean commits) throws Exception {
        useOwnBroker();
        Party party = party();
        move(party, branch);
        party.resource().prepare(branch);
        party.connection().close();
        assertWithheld();
        for (int kill = 0; kill < 2; kill++) {
            crashAndRestart();
            assertWithheld();
        }
        Party recovering = party();
        assertEquals(List.of(branch), recovering.recover());
        decide(recovering.resource(), commits);
        crashAndRestart();
        assertEquals(List.of(), party().recover());
        assertOutcome(commits);
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aManagerThatDisagreesWithAnOperatorIsToldUntilItForgets(boolean commits) throws Exception {
        Party party = party();
        move(party, branch).close();
        XAResource resource = party.resource();
        resource.prepare(branch);
        operator().run("transaction", commits ? "commit" : "rollback", branch.name(), "--yes");
        assertOutcome(commits);
        assertCode(commits ? XAException.XA_HEURCOM : XAException.XA_HEURRB, () -> decide(resource, !commits));
        assertTrue(party.recover().contains(branch));
        resource.forget(branch);
        assertFalse(party.recover().contains(branch));
        assertCode(XAException.XAER_NOTA, () -> decide(resource, !commits));
    }

    @ParameterizedTest
    @CsvSource({"false, false", "false, true", "true, false", "true, true"})
    void aFailoverReplaysAPreparedBranchWithoutDoublingIt(boolean killed, boolean commits) throws Throwable {
        useOwnBroker();
        Wire wire = wire();
        Party party = party(wire, true);
        move(party, branch);
        party.resource().prepare(branch);
        interrupt(party.connection(), killed ? this::crashAndRestart : wire::cut);
        assertWithheld();
        decide(party.resource(), commits);
        party.connection().close();
        assertOutcome(commits);
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aFailoverRepeatsAPrepareAndACommitWhoseResponsesWereLost(boolean killed) throws Exception {
        useOwnBroker();
        Wire wire = wire();
        Party party = party(wire, true);
        move(party, branch);
        for (int inDoubt = 1; inDoubt >= 0; inDoubt--) {
            int expected = inDoubt;
            wire.loseReplies();
            Future<?> step = inBackground(() -> {
                if (expected == 1) {
                    return party.resource().prepare(branch);
                }
                party.resource().commit(branch, false);
                return null;
            });
            await("the response is lost", () -> operator().inDoubt() == expected && wire.bytesLost() > 0);
            if (killed) {
                crashAndRestart();
            }
            wire.cut();
            resultOf(step);
        }
        assertMoved();
        assertEquals(List.of(), party.recover());
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aFailoverBeforeThePrepareNeverCommitsTheSendsAlone(boolean killed) throws Throwable {
        useOwnBroker();
        Wire wire = wire();
        Party party = party(wire, true);
        move(party, branch).close();
        interrupt(party.connection(), killed ? this::crashAndRestart : wire::cut);
        assertCode(XAException.XA_RBROLLBACK, () -> party.resource().prepare(branch));
        party.connection().close();
        assertOutcome(false);
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void afterAFailoverAtMostOneNewBranchIsTakenForAReplay(boolean keepsConsumer) throws Throwable {
        Wire wire = wire();
        Party party = party(wire, true);
        XAResource resource = party.resource();
        MessageConsumer input = move(party, branch);
        resource.commit(branch, true);
        if (!keepsConsumer) {
            input.close();
        }
        Sender sender = sender(party.session(), queue());
        interrupt(party.connection(), wire::cut);
        for (int count = 0; count < 3; count++) {
            Branch next = Branch.fresh();
            resource.start(next, TMNOFLAGS);
            sender.send("later");
            resource.end(next, TMSUCCESS);
            if (count == 0) {
                resource.rollback(next);
            } else {
                resource.commit(next, true);
            }
        }
        expectOnly(consumer(queue()), "later", "later");
    }
}
