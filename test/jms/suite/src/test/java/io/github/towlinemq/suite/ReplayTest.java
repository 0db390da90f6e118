package io.github.towlinemq.suite;

import static io.github.towlinemq.suite.Checks.await;
import static io.github.towlinemq.suite.Checks.expect;
import static io.github.towlinemq.suite.Checks.expectOnly;
import static io.github.towlinemq.suite.Checks.numbered;
import static io.github.towlinemq.suite.Client.ACTIVEMQ;
import static jakarta.jms.Session.AUTO_ACKNOWLEDGE;
import static jakarta.jms.Session.SESSION_TRANSACTED;

import jakarta.jms.MessageConsumer;
import jakarta.jms.Session;
import jakarta.jms.Topic;
import org.junit.jupiter.api.Test;

/** Retroactive consumers, and rewinds under consumers that stay connected. */
class ReplayTest extends BrokerTest {
    private static final String RETROACTIVE = "?consumer.retroactive=true";

    @EverySize
    void aRetroactiveConsumerGetsTheRetainedMessagesAndThenTheLiveOnes() throws Exception {
        send(topic("retained"), "a", "b");
        MessageConsumer consumer = consumer(CLIENT.topic(unique("retained") + RETROACTIVE));
        send(topic("retained"), "c");
        expectOnly(consumer, "a", "b", "c");
    }

    @Test
    void aRetroactiveConsumerGetsWhatAnOpenTransactionHadSent() throws Exception {
        send(topic("retained"), "a");
        Session transacted = session(SESSION_TRANSACTED);
        sender(transacted, topic("retained")).send("b");
        MessageConsumer consumer = consumer(CLIENT.topic(unique("retained") + RETROACTIVE));
        expectOnly(consumer, "a");
        transacted.commit();
        expectOnly(consumer, "b");
    }

    @Test
    void aDurableSubscriptionIsRetroactiveOnlyAsItIsMade() throws Exception {
        send(topic("retained"), "a");
        Topic retroactive = CLIENT.topic(unique("retained") + RETROACTIVE);
        Session session = connectAs("reader").createSession(AUTO_ACKNOWLEDGE);
        try (MessageConsumer first = session.createDurableSubscriber(retroactive, "s")) {
            expectOnly(first, "a");
        }
        send(topic("retained"), "b");
        expectOnly(session.createDurableSubscriber(retroactive, "s"), "b");
    }

    @Test
    @Only(with = ACTIVEMQ, needs = "useRetroactiveConsumer")
    void aConnectionMakesAllItsConsumersRetroactive() throws Exception {
        Topic home = CLIENT.topic(unique("retained") + ".home");
        send(home, "a");
        send(CLIENT.topic(unique("retained") + ".abroad"), "b");
        send(topic(), "missed");
        send(queue(), "job");
        Session session = session(AUTO_ACKNOWLEDGE, "jms.useRetroactiveConsumer=true");
        MessageConsumer wildcard = session.createConsumer(CLIENT.topic(unique("retained") + ".>"));
        MessageConsumer unretained = session.createConsumer(topic());
        send(home, "c");
        send(topic(), "live");
        expectOnly(wildcard, "a", "b", "c");
        expectOnly(unretained, "live");
        expectOnly(session.createConsumer(queue()), "job");
    }

    /** With failover, ActiveMQ's client hides a message whose id it has seen. */
    @Test
    void aConnectedConsumerGetsItsMessagesAgainAfterARewind() throws Exception {
        String group = unique("retained") + "::readers";
        String[] labels = numbered("m", 50);
        Session session = connectWithFailover(wire()).createSession(AUTO_ACKNOWLEDGE);
        MessageConsumer consumer = session.createConsumer(CLIENT.topic(group));
        send(topic("retained"), labels);
        for (int round = 0; round < 2; round++) {
            expect(consumer, labels);
            operator().run("queue", "rewind", group, "--to", "start", "--yes");
        }
        expectOnly(consumer, labels);
        await("all are acknowledged", () -> operator().depth(group) == 0);
    }

    @Test
    void aTransactionThatIsOpenDuringARewindCommits() throws Exception {
        String group = unique("retained") + "::readers";
        Session session = session(SESSION_TRANSACTED);
        MessageConsumer consumer = session.createConsumer(CLIENT.topic(group));
        send(topic("retained"), "a", "b");
        expect(consumer, "a", "b");
        operator().run("queue", "rewind", group, "--to", "start", "--yes");
        session.commit();
        expectOnly(consumer, "a", "b");
        session.commit();
        await("all are acknowledged", () -> operator().depth(group) == 0);
    }
}
