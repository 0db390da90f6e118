package io.github.towlinemq.suite;

import static io.github.towlinemq.suite.Checks.assertRefused;
import static io.github.towlinemq.suite.Checks.drain;
import static io.github.towlinemq.suite.Checks.expect;
import static io.github.towlinemq.suite.Checks.expectNothing;
import static io.github.towlinemq.suite.Checks.expectOnly;
import static io.github.towlinemq.suite.Checks.numbered;
import static io.github.towlinemq.suite.Draft.draft;
import static io.github.towlinemq.suite.Draft.grouped;
import static jakarta.jms.Session.CLIENT_ACKNOWLEDGE;
import static jakarta.jms.Session.SESSION_TRANSACTED;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertTrue;

import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Message groups: JMSXGroupID. */
class MessageGroupTest extends BrokerTest {
    private static final String FIRST = "JMSXGroupFirstForConsumer";

    @EverySize
    void groupsAreBoundInTurnAndTheirMessagesFollow() throws Exception {
        assertGroupsAreBoundInTurn(queue(), queue());
    }

    @Test
    void groupsAreBoundInTurnInASubscription() throws Exception {
        assertGroupsAreBoundInTurn(topic(), CLIENT.topic(unique("topic") + "::billing"));
    }

    @Test
    void messagesWithoutAGroupStayRoundRobin() throws Exception {
        MessageConsumer owner = consumer(queue());
        send(queue(), grouped("A1"));
        expect(owner, "A1");
        MessageConsumer other = consumer(queue());
        roundTrip();
        send(queue(), "a", "b", "c", "d");
        assertEquals(Set.of(List.of("a", "c"), List.of("b", "d")), Set.of(drain(owner), drain(other)));
    }

    @Test
    void aGroupIsBoundToAConsumerThatAcceptsItsMessage() throws Exception {
        MessageConsumer red = selecting(queue(), "colour = 'red'");
        MessageConsumer blue = selecting(queue(), "colour = 'blue'");
        send(queue(), grouped("A1").with("colour", "blue"), grouped("B1").with("colour", "blue"));
        expectOnly(blue, "A1", "B1");
        expectNothing(red);
    }

    @EverySize
    void priorityChoosesAmongHeadsButNeverWithinAGroup() throws Exception {
        send(queue(), grouped("A1").priority(1), grouped("A2").priority(9), grouped("B1").priority(5));
        expectOnly(consumer(queue()), "B1", "A1", "A2");
    }

    @Test
    void aDelayedHeadHoldsBackOnlyItsGroup() throws Exception {
        send(queue(), grouped("A1").delay(3_600_000), grouped("A2"), grouped("B1"), draft("loose"));
        expectOnly(consumer(queue()), "B1", "loose");
    }

    @Test
    void aHeadThatTheOwnerRejectsHoldsBackOnlyItsGroup() throws Exception {
        MessageConsumer owner = selecting(queue(), "colour = 'red'");
        send(queue(), grouped("A1").with("colour", "red"), grouped("A2").with("colour", "blue"),
                grouped("A3").with("colour", "red"), grouped("B1").with("colour", "red"));
        expectOnly(owner, "A1", "B1");
        MessageConsumer other = consumer(queue());
        expectNothing(other);
        owner.close();
        expectOnly(other, "A2", "A3");
    }

    @EverySize
    void whenTheOwnerBreaksItsUnsettledMessagesReachTheNextOwnerFirst() throws Exception {
        Wire wire = wire();
        MessageConsumer owner = connect(wire, NO_PREFETCH).createSession(CLIENT_ACKNOWLEDGE).createConsumer(queue());
        send(queue(), grouped("A1"), grouped("A2"), grouped("A3"), grouped("A4"));
        assertTrue(expect(owner, "A1").getBooleanProperty(FIRST));
        Message second = expect(owner, "A2");
        assertFalse(second.getBooleanProperty(FIRST));
        MessageConsumer heir = consumer(queue());
        expectNothing(heir);

        wire.cut();
        Message again = expect(heir, "A1");
        assertTrue(again.getJMSRedelivered());
        assertTrue(again.getBooleanProperty(FIRST));
        assertFalse(expectOnly(heir, "A2", "A3", "A4").getBooleanProperty(FIRST));
    }

    @Test
    void aGroupStaysUntilItsClosedOwnersTransactionEnds() throws Exception {
        send(queue(), grouped("A1"), grouped("A2"));
        Session session = session(SESSION_TRANSACTED);
        MessageConsumer owner = session.createConsumer(queue());
        expect(owner, "A1");
        owner.close();
        MessageConsumer heir = consumer(queue());
        expectNothing(heir);
        session.rollback();
        expectOnly(heir, "A1", "A2");
    }

    @EverySize
    void aNegativeSequenceClosesTheGroupOnceItIsSettled() throws Exception {
        MessageConsumer owner = consumer(queue(), CLIENT_ACKNOWLEDGE, NO_PREFETCH);
        send(queue(), grouped("A1"), grouped("B1"), grouped("A2").with("JMSXGroupSeq", -7), grouped("A3"));
        Message closing = expect(owner, "A1", "B1", "A2");
        MessageConsumer other = consumer(queue());
        expectNothing(other);

        closing.acknowledge();
        send(queue(), grouped("B2"));
        assertTrue(expectOnly(other, "A3").getBooleanProperty(FIRST));
        assertFalse(expectOnly(owner, "B2").getBooleanProperty(FIRST));
    }

    @Test
    void groupsPastTheExactLimitKeepTheirOwnerAlsoWhenAnExactSlotIsFreed() throws Exception {
        Queue queue = queue("hashed");
        List<MessageConsumer> consumers = List.of(consumer(queue), consumer(queue), consumer(queue));
        String[] groups = Stream.of(numbered("G", 40)).map(name -> name + "-").toArray(String[]::new);
        sender(queue).pipeline(groups, group -> grouped(group + 1));
        Map<String, Integer> before = owners(consumers);
        assertEquals(groups.length, before.size());

        send(queue, grouped(groups[0] + 2).closingItsGroup(), grouped(groups[9] + 2).closingItsGroup());
        assertEquals(2, owners(consumers).size());
        before.keySet().removeAll(Set.of(groups[0], groups[9]));
        sender(queue).pipeline(before.keySet().toArray(String[]::new), group -> grouped(group + 3));
        assertEquals(before, owners(consumers));
    }

    @Test
    void aDeepStuckGroupHoldsUpNothingElse() throws Exception {
        MessageConsumer stuck = consumer(queue(), CLIENT_ACKNOWLEDGE);
        sender(queue()).pipeline(numbered("A", 5000), Draft::grouped);
        expect(stuck, "A1");
        send(queue(), grouped("B1"), draft("loose"));
        expectOnly(consumer(queue()), "B1", "loose");
    }

    @ParameterizedTest
    @ValueSource(strings = {"plain", "rebalance"})
    void aNewcomerGetsNewGroupsAndByPolicyItsShareOfIdleOnes(String policy) throws Exception {
        Queue queue = queue(policy);
        String[] groups = Stream.of(numbered("G", 100)).map(name -> name + "-").toArray(String[]::new);
        MessageConsumer veteran = consumer(queue, INDIVIDUAL_ACKNOWLEDGE);
        sender(queue).pipeline(groups, group -> grouped(group + 1));
        for (String group : groups) {
            expect(veteran, group + 1).acknowledge();
        }
        send(queue, grouped("A1"));
        expect(veteran, "A1");

        MessageConsumer newcomer = consumer(queue);
        roundTrip();
        send(queue, grouped("A2"), grouped("NewB1"), grouped("NewC1"));
        sender(queue).pipeline(groups, group -> grouped(group + 2));
        Map<String, Integer> owners = owners(List.of(veteran, newcomer));
        assertEquals(groups.length + 3, owners.size());
        assertEquals(0, owners.get("A"));
        assertTrue(owners.get("NewB") == 1 || owners.get("NewC") == 1, "the newcomer has no new group");
        long moved = Stream.of(groups).filter(group -> owners.get(group) == 1).count();
        assertTrue(policy.equals("plain") ? moved == 0 : moved >= 40 && moved <= 60, moved + " groups moved");
    }

    @EverySize
    void anExclusiveQueueServesOneConsumerAndThenItsStandby() throws Exception {
        Queue queue = queue("exclusive");
        Session session = session(CLIENT_ACKNOWLEDGE, NO_PREFETCH);
        MessageConsumer active = session.createConsumer(queue);
        send(queue, grouped("A1"), draft("loose"), grouped("B1"));
        expect(active, "A1").acknowledge();
        expect(active, "loose");
        MessageConsumer standby = consumer(queue);
        expectNothing(standby);
        session.close();
        expectOnly(standby, "loose", "B1");
    }

    @Test
    void anOverlongGroupIdIsRefusedNamingTheLimit() throws Exception {
        assertRefused(() -> send(queue(), draft("refused").with("JMSXGroupID", "x".repeat(257))), "256");
        send(queue(), draft("longest").with("JMSXGroupID", "x".repeat(256)));
        expectOnly(consumer(queue()), "longest");
    }

    private void assertGroupsAreBoundInTurn(Destination target, Destination source) throws Exception {
        MessageConsumer first = consumer(source);
        MessageConsumer second = consumer(source);
        roundTrip();
        send(target, grouped("A1"), grouped("B1"), grouped("B2"), grouped("B3"), grouped("A2"));
        assertEquals(Set.of(List.of("A1", "A2"), List.of("B1", "B2", "B3")), Set.of(drain(first), drain(second)));
    }

    /** Drains the consumers, and returns for each group the index of the one that got it. */
    private static Map<String, Integer> owners(List<MessageConsumer> consumers) throws JMSException {
        Map<String, Integer> owners = new TreeMap<>();
        for (int index = 0; index < consumers.size(); index++) {
            for (String label : drain(consumers.get(index))) {
                assertNull(owners.put(Draft.groupOf(label), index), "a second message came in the group of " + label);
            }
        }
        return owners;
    }
}
