package io.github.towlinemq.suite;

import static io.github.towlinemq.suite.Checks.assertRefused;
import static io.github.towlinemq.suite.Checks.await;
import static io.github.towlinemq.suite.Checks.drain;
import static io.github.towlinemq.suite.Checks.expect;
import static io.github.towlinemq.suite.Checks.expectNothing;
import static io.github.towlinemq.suite.Checks.expectOnly;
import static io.github.towlinemq.suite.Checks.numbered;
import static io.github.towlinemq.suite.Client.QPID;
import static io.github.towlinemq.suite.Draft.draft;
import static jakarta.jms.Session.AUTO_ACKNOWLEDGE;
import static jakarta.jms.Session.CLIENT_ACKNOWLEDGE;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import jakarta.jms.Connection;
import jakarta.jms.InvalidClientIDException;
import jakarta.jms.InvalidDestinationException;
import jakarta.jms.JMSException;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Session;
import jakarta.jms.Topic;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Topics, and each kind of subscription to them. */
class SubscriptionTest extends BrokerTest {
    @EverySize
    void eachSubscriberGetsWhatIsPublishedWhileItIsThere() throws Exception {
        MessageConsumer early = consumer(topic());
        send(topic(), "a");
        MessageConsumer late = consumer(topic());
        send(topic(), "b");
        expectOnly(early, "a", "b");
        expectOnly(late, "b");
    }

    @EverySize
    void aDurableSubscriptionCollectsWhileItsClientIsAway() throws Exception {
        try (Connection connection = connectAs("client")) {
            MessageConsumer subscriber = durable(connection, null);
            send(topic(), "a", "b");
            expect(subscriber, "a");
        }
        send(topic(), "c");
        expectNothing(durable(connectAs("other"), null));
        expectOnly(durable(connectAs("client"), null), "b", "c");
    }

    @Test
    void unsubscribingDiscardsTheSubscription() throws Exception {
        Session session = connectAs("client").createSession(AUTO_ACKNOWLEDGE);
        session.createDurableConsumer(topic(), "name").close();
        send(topic(), "a");
        session.unsubscribe("name");
        assertThrows(InvalidDestinationException.class, () -> session.unsubscribe("name"));
        expectNothing(session.createDurableConsumer(topic(), "name"));
    }

    @Test
    void changingTheSelectorOfAnIdleSubscriptionStartsItAfresh() throws Exception {
        Connection connection = connectAs("client");
        durable(connection, "colour = 'red'").close();
        send(topic(), draft("old").with("colour", "red"));
        MessageConsumer changed = durable(connection, "colour IS NOT NULL");
        send(topic(), draft("new").with("colour", "blue"));
        expectOnly(changed, "new");
    }

    @Test
    void anUnchangedApplicationKeepsTheBacklogAndAnOperatorsFilter() throws Exception {
        String subscription = topic().getTopicName() + "::name|client:" + unique("client");
        try (Connection connection = connectAs("client")) {
            connection.createSession().createDurableConsumer(topic(), "name", "colour = 'red'", false);
        }
        for (String label : numbered("m", 100)) {
            send(topic(), draft(label).with("colour", "red"));
        }
        operator().run("queue", "filter", subscription, "colour IS NOT NULL");
        Session session = connectAs("client").createSession();
        MessageConsumer back = session.createDurableConsumer(topic(), "name", "colour='red'", false);
        expect(back, numbered("m", 100));
        send(topic(), draft("wider").with("colour", "blue"));
        expectOnly(back, "wider");
    }

    @Test
    void browsingAConsumerGroupTakesNothingAndKeepsItsFilter() throws Exception {
        String group = topic().getTopicName() + "::g";
        operator().run("queue", "create", group, "--filter", "test IS NOT NULL");
        send(topic(), "a", "b", "c");
        assertEquals(List.of("a", "b", "c"), contents(CLIENT.queue(group)));
        assertEquals("jms:test IS NOT NULL", operator().filter(group));
        expectOnly(consumer(CLIENT.queue(group)), "a", "b", "c");
    }

    @Test
    void changingTheTopicOfAnIdleSubscriptionStartsItAfresh() throws Exception {
        Session session = connectAs("client").createSession(AUTO_ACKNOWLEDGE);
        session.createDurableConsumer(topic("before"), "name").close();
        send(topic("before"), "old");
        MessageConsumer changed = session.createDurableConsumer(topic("after"), "name");
        send(topic("before"), "stray");
        send(topic("after"), "new");
        expectOnly(changed, "new");
    }

    @Test
    @Only(with = QPID, needs = "shared subscriptions")
    void aSharedSubscriptionSplitsItsMessagesAndEndsWithItsLastConsumer() throws Exception {
        MessageConsumer first = session(AUTO_ACKNOWLEDGE, NO_PREFETCH).createSharedConsumer(topic(), unique("name"));
        MessageConsumer second = session(AUTO_ACKNOWLEDGE, NO_PREFETCH).createSharedConsumer(topic(), unique("name"));
        send(topic(), "a", "b", "c", "d");
        expect(first, "a");
        expect(second, "b");
        first.close();
        expect(second, "c");
        second.close();
        expectNothing(session(AUTO_ACKNOWLEDGE).createSharedConsumer(topic(), unique("name")));
    }

    @EverySize
    @Only(with = QPID, needs = "shared subscriptions")
    void aSharedDurableSubscriptionOutlivesItsConsumers() throws Exception {
        MessageConsumer first = sharedDurable();
        MessageConsumer second = sharedDurable();
        send(topic(), "a", "b");
        expect(first, "a");
        expect(second, "b");
        first.close();
        second.close();
        send(topic(), "c");
        expectOnly(sharedDurable(), "c");
    }

    @Test
    @Only(with = QPID, needs = "shared subscriptions")
    void aSharedDurableSubscriptionCanBeRemovedOnlyWhenIdle() throws Exception {
        MessageConsumer active = sharedDurable();
        send(topic(), "a", "b");
        Session other = session(AUTO_ACKNOWLEDGE);
        assertRefused(() -> other.unsubscribe(unique("name")));
        expect(active, "a");
        active.close();
        other.unsubscribe(unique("name"));
        expectNothing(sharedDurable());
    }

    @Test
    @Only(with = QPID, needs = "shared subscriptions")
    void aClientIdScopesASharedSubscription() throws Exception {
        Connection client = connectAs("client");
        MessageConsumer first = client.createSession(AUTO_ACKNOWLEDGE).createSharedDurableConsumer(topic(), "name");
        MessageConsumer second = client.createSession(AUTO_ACKNOWLEDGE).createSharedDurableConsumer(topic(), "name");
        MessageConsumer other = connectAs("other").createSession(AUTO_ACKNOWLEDGE)
                .createSharedDurableConsumer(topic(), "name");
        send(topic(), "a", "b");
        expectOnly(other, "a", "b");
        assertEquals(List.of("a", "b"), Stream.concat(drain(first).stream(), drain(second).stream()).sorted().toList());
    }

    @Test
    @Only(with = QPID, needs = "shared subscriptions")
    void durableAndNonDurableSharedSubscriptionsWithOneNameAreSeparate() throws Exception {
        MessageConsumer durable = sharedDurable();
        MessageConsumer passing = session(AUTO_ACKNOWLEDGE).createSharedConsumer(topic(), unique("name"));
        send(topic(), "a");
        expectOnly(durable, "a");
        expectOnly(passing, "a");
    }

    @Test
    @Only(with = QPID, needs = "shared subscriptions")
    void sharedAndUnsharedDurableSubscriptionsCannotHaveOneName() throws Exception {
        Connection connection = connectAs("client");
        durable(connection, null).close();
        send(topic(), "kept");
        assertRefused(() -> connection.createSession(AUTO_ACKNOWLEDGE).createSharedDurableConsumer(topic(), "name"));
        expectOnly(durable(connection, null), "kept");
    }

    @Test
    void noLocalHidesTheConnectionsOwnMessages() throws Exception {
        Connection connection = connect();
        MessageConsumer subscriber = connection.createSession(AUTO_ACKNOWLEDGE).createConsumer(topic(), null, true);
        sender(connection.createSession(AUTO_ACKNOWLEDGE), topic()).send("own");
        send(topic(), "foreign");
        expectOnly(subscriber, "foreign");
    }

    @Test
    void durableNoLocalHidesTheClientsMessagesFromAnyOfItsConnections() throws Exception {
        try (Connection connection = connectAs("client")) {
            connection.createSession(AUTO_ACKNOWLEDGE).createDurableConsumer(topic(), "name", null, true);
        }
        Session session = connectAs("client").createSession(AUTO_ACKNOWLEDGE);
        sender(session, topic()).send("own");
        send(topic(), "foreign");
        expectOnly(session.createDurableConsumer(topic(), "name", null, true), "foreign");
    }

    @Test
    void aClientIdIsUsedByOneConnectionAtATime() throws Exception {
        Connection first = connectAs("client");
        assertThrows(InvalidClientIDException.class, () -> connectAs("client"));
        sender(first.createSession(AUTO_ACKNOWLEDGE), queue()).send("a");
        first.close();
        expect(connectAs("client").createSession(AUTO_ACKNOWLEDGE).createConsumer(queue()), "a");
    }

    @Test
    void aLostConnectionFreesItsClientId() throws Exception {
        Wire wire = wire();
        connect(wire, "jms.clientID=" + unique("client"));
        wire.cut();
        await("the client id is free", () -> connectAs("client").getClientID().equals(unique("client")));
    }

    @EverySize
    void aConsumerGroupSharesItsCopyAndKeepsItWhileEmpty() throws Exception {
        MessageConsumer first = consumer(group("billing"), AUTO_ACKNOWLEDGE, NO_PREFETCH);
        MessageConsumer second = consumer(group("billing"), AUTO_ACKNOWLEDGE, NO_PREFETCH);
        MessageConsumer audit = consumer(group("audit"));
        send(topic(), "a", "b");
        expect(first, "a");
        expectOnly(second, "b");
        first.close();
        second.close();
        send(topic(), "c");
        expectOnly(consumer(group("billing")), "c");
        expectOnly(audit, "a", "b", "c");
    }

    @Test
    void aConsumerGroupIsReachedAsAQueueTooAndOnlyAnOperatorDeletesIt() throws Exception {
        String name = topic().getTopicName() + "::billing";
        consumer(group("billing")).close();
        send(topic(), "a", "b");
        MessageConsumer member = consumer(CLIENT.queue(name));
        expect(member, "a");
        member.close();
        operator().delete(name);
        expectNothing(consumer(group("billing")));
    }

    @ParameterizedTest
    @CsvSource({
        "*, eu",
        "eu.*, eu.gold",
        "*.gold, eu.gold us.gold",
        "eu.#, eu eu.gold eu.gold.spot",
        "#.spot, eu.gold.spot",
        "eu.>, eu eu.gold eu.gold.spot",
        ">, eu eu.gold eu.gold.spot us.gold",
    })
    void aWildcardSubscribesToTopicsThatDoNotExistYet(String pattern, String matches) throws Exception {
        String root = topic().getTopicName() + ".";
        MessageConsumer subscriber = consumer(CLIENT.topic(root + pattern));
        Sender anonymous = sender(session(AUTO_ACKNOWLEDGE), null);
        for (String name : List.of("eu", "eu.gold", "eu.gold.spot", "us.gold")) {
            anonymous.sendTo(CLIENT.topic(root + name), draft(name));
        }
        assertEquals(List.of(matches.split(" ")), drain(subscriber));
    }

    @Test
    void aStuckAndAnAbsentSubscriberHoldUpNobody() throws Exception {
        consumer(topic(), CLIENT_ACKNOWLEDGE, PREFETCH_ONE);
        consumer(group("absent")).close();
        MessageConsumer live = consumer(topic());
        String[] labels = numbered("m", 1500);
        sender(topic()).pipeline(labels, Draft::draft);
        expectOnly(live, labels);
        expectOnly(consumer(group("absent")), labels);
    }

    private MessageConsumer durable(Connection connection, String selector) throws JMSException {
        return connection.createSession(AUTO_ACKNOWLEDGE).createDurableConsumer(topic(), "name", selector, false);
    }

    private MessageConsumer sharedDurable() throws JMSException {
        return session(AUTO_ACKNOWLEDGE, NO_PREFETCH).createSharedDurableConsumer(topic(), unique("name"));
    }

    private Topic group(String name) throws JMSException {
        return CLIENT.topic("topic://" + topic().getTopicName() + "::" + name);
    }
}
