package io.github.towlinemq.suite;

import static io.github.towlinemq.suite.Checks.assertMentions;
import static io.github.towlinemq.suite.Checks.deliveryCount;
import static io.github.towlinemq.suite.Checks.expect;
import static io.github.towlinemq.suite.Checks.expectNothing;
import static io.github.towlinemq.suite.Checks.expectOnly;
import static io.github.towlinemq.suite.Checks.numbered;
import static io.github.towlinemq.suite.Draft.draft;
import static jakarta.jms.Session.SESSION_TRANSACTED;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import jakarta.jms.MessageConsumer;
import jakarta.jms.Session;
import jakarta.jms.TransactionRolledBackException;
import org.junit.jupiter.api.Test;

/** Local transactions. */
class TransactionTest extends BrokerTest {
    @EverySize
    void sendsToQueuesAndTopicsAppearTogetherAtCommit() throws Exception {
        MessageConsumer receiver = consumer(queue());
        MessageConsumer subscriber = consumer(topic());
        Session session = session(SESSION_TRANSACTED, "jms.forceSyncSend=true");
        sender(session, queue()).send("a", "b");
        sender(session, topic()).send("c");
        expectNothing(receiver);
        expectNothing(subscriber);
        session.commit();
        expectOnly(receiver, "a", "b");
        expectOnly(subscriber, "c");
    }

    @EverySize
    void aRollbackUndoesReceivesAndSends() throws Exception {
        send(queue("in"), "a", "b", "c");
        Session session = session(SESSION_TRANSACTED);
        MessageConsumer input = session.createConsumer(queue("in"));
        Sender output = sender(session, queue("out"));
        expect(input, "a", "b");
        output.send("undone");
        session.rollback();

        assertEquals(2, deliveryCount(expect(input, "a")));
        assertEquals(2, deliveryCount(expect(input, "b")));
        assertEquals(1, deliveryCount(expect(input, "c")));
        output.send("done");
        session.commit();
        session.close();
        expectNothing(consumer(queue("in")));
        expectOnly(consumer(queue("out")), "done");
    }

    @Test
    void closingASessionRollsItBack() throws Exception {
        send(queue(), "a");
        Session session = session(SESSION_TRANSACTED);
        expect(session.createConsumer(queue()), "a");
        sender(session, queue()).send("undone");
        session.close();
        assertTrue(expectOnly(consumer(queue()), "a").getJMSRedelivered());
    }

    @EverySize
    void aLostConnectionRollsItsTransactionBack() throws Exception {
        send(queue(), "a");
        Wire wire = wire();
        Session session = connect(wire, "jms.forceSyncSend=true").createSession(SESSION_TRANSACTED);
        expect(session.createConsumer(queue()), "a");
        sender(session, queue()).send("undone");
        wire.cut();
        assertTrue(expectOnly(consumer(queue()), "a").getJMSRedelivered());
    }

    @Test
    void aTransactionOutlivesItsProducerAndConsumer() throws Exception {
        send(queue(), "a");
        Session session = session(SESSION_TRANSACTED);
        MessageConsumer consumer = session.createConsumer(queue());
        expect(consumer, "a");
        consumer.close();
        Sender sender = sender(session, queue());
        sender.send("b");
        sender.producer().close();
        session.commit();
        expectOnly(consumer(queue()), "b");
    }

    @Test
    void sessionsOfOneConnectionHaveSeparateTransactions() throws Exception {
        Session committed = session(SESSION_TRANSACTED);
        Session abandoned = session(SESSION_TRANSACTED);
        sender(abandoned, queue()).send("undone");
        sender(committed, queue()).send("done");
        committed.commit();
        abandoned.rollback();
        expectOnly(consumer(queue()), "done");
    }

    @EverySize
    void aCommitAfterARefusedSendFailsAndTheSessionGoesOn() throws Exception {
        send(queue("in"), "input");
        Session session = session(SESSION_TRANSACTED);
        MessageConsumer input = session.createConsumer(queue("in"));
        Sender anonymous = sender(session, null);
        expect(input, "input");
        anonymous.sendTo(queue(), draft("undone"));
        anonymous.sendTo(queue("manual"), draft("refused"));
        assertThrows(TransactionRolledBackException.class, session::commit);

        assertTrue(expect(input, "input").getJMSRedelivered());
        anonymous.sendTo(queue(), draft("done"));
        session.commit();
        expectOnly(consumer(queue()), "done");
    }

    @Test
    void aTransactionOverTheLimitFailsWhole() throws Exception {
        useOwnBroker("max_transaction_messages = 5");
        Session session = session(SESSION_TRANSACTED);
        Sender sender = sender(session, queue());
        sender.send(numbered("over", 6));
        assertMentions(assertThrows(TransactionRolledBackException.class, session::commit), "max_transaction_messages");
        sender.send(numbered("within", 5));
        session.commit();
        expectOnly(consumer(queue()), numbered("within", 5));
    }

    @Test
    void aTransactionCanBeLargerThanCreditAndPrefetch() throws Exception {
        String[] labels = numbered("m", 2500);
        Session session = session(SESSION_TRANSACTED);
        sender(session, queue()).send(labels);
        session.commit();
        MessageConsumer consumer = session.createConsumer(queue());
        expect(consumer, labels);
        session.rollback();
        expect(consumer, labels);
        session.commit();
        expectNothing(consumer);
    }
}
