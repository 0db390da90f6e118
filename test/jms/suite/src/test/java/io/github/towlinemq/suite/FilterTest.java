package io.github.towlinemq.suite;

import static io.github.towlinemq.suite.Checks.assertRefused;
import static io.github.towlinemq.suite.Checks.browse;
import static io.github.towlinemq.suite.Checks.drain;
import static io.github.towlinemq.suite.Checks.expectNothing;
import static io.github.towlinemq.suite.Checks.expectOnly;
import static io.github.towlinemq.suite.Checks.numbered;
import static io.github.towlinemq.suite.Client.QPID;
import static io.github.towlinemq.suite.Draft.draft;
import static jakarta.jms.Session.AUTO_ACKNOWLEDGE;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import jakarta.jms.Destination;
import jakarta.jms.InvalidSelectorException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Session;
import jakarta.jms.Topic;
import java.util.List;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Filters in the broker, in each dialect and on each kind of consumer. */
class FilterTest extends BrokerTest {
    @ParameterizedTest
    @CsvSource(delimiter = ';', quoteCharacter = '`', textBlock = """
            city LIKE 'O_l%'; oslo
            city IN ('Rome', 'Bern'); rome
            size BETWEEN 2 AND 3; rome nowhere
            city IS NULL; nowhere
            NOT (city = 'Oslo'); rome
            size * 2 + 1 = 3 OR JMSPriority > 4; oslo nowhere
            JMSDeliveryMode = 'NON_PERSISTENT' AND JMSXGroupID = 'south'; rome
            """)
    void aSelectorWorksOnAQueueATopicAndABrowser(String selector, String matches) throws Exception {
        Session session = session(AUTO_ACKNOWLEDGE);
        MessageConsumer subscriber = session.createConsumer(topic(), selector);
        for (Destination destination : List.of(topic(), queue())) {
            send(destination, draft("oslo").with("city", "Oslo").with("size", 1),
                    draft("rome").with("city", "Rome").with("size", 2L).with("JMSXGroupID", "south").nonPersistent(),
                    draft("nowhere").with("size", 3.0).priority(5));
        }
        Set<String> expected = Set.of(matches.split(" "));
        assertEquals(expected, Set.copyOf(drain(subscriber)));
        assertEquals(expected, Set.copyOf(browse(session.createBrowser(queue(), selector))));
        assertEquals(expected, Set.copyOf(drain(session.createConsumer(queue(), selector))));
    }

    @Test
    void selectorsSeeIdsAndTypeAsQpidJmsShowsThem() throws Exception {
        send(queue(), "other");
        Message wanted = sender(queue()).prepare(draft("wanted"));
        wanted.setJMSCorrelationID("order-17");
        wanted.setJMSType("invoice");
        sender(queue()).producer().send(wanted);
        expectOnly(selecting(queue(), "JMSMessageID = '" + wanted.getJMSMessageID()
                + "' AND JMSCorrelationID = 'order-17' AND JMSType = 'invoice' AND JMSXDeliveryCount = 1"
                + " AND JMSTimestamp = " + wanted.getJMSTimestamp()), "wanted");
    }

    @Test
    void onlyMatchesCrossTheWire() throws Exception {
        Wire wire = wire();
        Session session = connect(wire).createSession(AUTO_ACKNOWLEDGE);
        MessageConsumer subscriber = session.createConsumer(topic(), "wanted");
        int bulk = 64 * 1024;
        for (Destination destination : List.of(topic(), queue())) {
            send(destination, draft("bulky").size(bulk), draft("match").with("wanted", true));
        }
        expectOnly(subscriber, "match");
        assertEquals(List.of("match"), browse(session.createBrowser(queue(), "wanted")));
        expectOnly(session.createConsumer(queue(), "wanted"), "match");
        assertTrue(wire.bytesToClients() < bulk, wire.bytesToClients() + " bytes reached the client");
    }

    @EverySize
    void whatOneSelectorRejectsStaysForOthers() throws Exception {
        send(queue(), draft("blue").with("colour", "blue"), draft("red").with("colour", "red"));
        expectOnly(selecting(queue(), "colour = 'red'"), "red");
        assertFalse(expectOnly(consumer(queue()), "blue").getJMSRedelivered());
    }

    @Test
    void aMatchIsFoundBehindADeepBacklog() throws Exception {
        sender(queue()).pipeline(numbered("blue", 5000), label -> draft(label).with("colour", "blue"));
        send(queue(), draft("red1").with("colour", "red"));
        MessageConsumer red = selecting(queue(), "colour = 'red'");
        // A drain must not be answered before the selector has been over the backlog.
        assertEquals(List.of("red1"), drain(red));
        send(queue(), draft("red2").with("colour", "red"));
        expectOnly(red, "red2");
        assertEquals(List.of("blue5000"),
                browse(session(AUTO_ACKNOWLEDGE).createBrowser(queue(), "label = 'blue5000'")));
    }

    @Test
    @Only(with = QPID, needs = "selectors that the client does not check")
    void tagConsumersOfAQueueGetTheirOwnAndTheRestRemain() throws Exception {
        MessageConsumer first = selecting(queue(), "tag:A");
        MessageConsumer second = selecting(queue(), "tag:B");
        for (String tag : List.of("A", "B", "C")) {
            sender(queue()).pipeline(numbered(tag, 100), FilterTest::tagged);
        }
        expectOnly(first, numbered("A", 100));
        expectOnly(second, numbered("B", 100));
        assertEquals(List.of(numbered("C", 100)), contents(queue()));
    }

    @ParameterizedTest
    @CsvSource(delimiter = ';', quoteCharacter = '`', textBlock = """
            tag:TagA || TagC || TagD; TagA1 TagC1
            tag:*; TagA1 TagB1 TagC1 taga1 untagged
            TAGS = 'TagB'; TagB1
            sql92:TAGS is not null and TAGS in ('taga'); taga1
            """)
    void tagsAreComparedExactlyAndEveryDialectReadsThem(String filter, String matches) throws Exception {
        MessageConsumer subscriber = selecting(topic(), filter);
        send(topic(), tagged("TagA1"), tagged("TagB1"), tagged("TagC1"), tagged("taga1"), draft("untagged"));
        expectOnly(subscriber, matches.split(" "));
    }

    @ParameterizedTest
    @CsvSource(delimiter = ';', textBlock = """
            plain; qty > 10; int double
            plain; jms:qty > 10; int double
            plain; convert_string_expressions:qty > 10; int double string
            plain; sql92:qty > 10; int string
            plain; sql92:qty > 10.0; int double string
            sql92; qty > 10; int string
            sql92; jms:qty > 10; int double
            """)
    void thePrefixOrElseThePolicyChoosesHowTypesCompare(String policy, String filter, String matches) throws Exception {
        send(queue(policy), draft("int").with("qty", 20), draft("double").with("qty", 20.5),
                draft("string").with("qty", "20"), draft("missing"));
        expectOnly(selecting(queue(policy), filter), matches.split(" "));
    }

    @ParameterizedTest
    @CsvSource(delimiter = ';', quoteCharacter = '`', textBlock = """
            p NOT IN ('foo'); string
            p NOT LIKE 'f%'; string
            p <> 'foo'; string
            p NOT BETWEEN 1 AND 2; int
            p <> TRUE; boolean
            NOT (p IN ('zero')); int boolean
            convert_string_expressions:p NOT IN ('foo'); string
            convert_string_expressions:p NOT IN ('1'); int string
            convert_string_expressions:p NOT CONTAINS 'f'; string
            sql92:p NOT IN ('foo'); string
            """)
    void aNegatedTestSelectsNoValueOfAnotherType(String filter, String matches) throws Exception {
        MessageConsumer subscriber = selecting(topic(), filter);
        for (Destination destination : List.of(topic(), queue())) {
            send(destination, draft("int").with("p", 0), draft("boolean").with("p", false), draft("missing"),
                    draft("string").with("p", "zero"));
        }
        expectOnly(subscriber, matches.split(" "));
        expectOnly(selecting(queue(), filter), matches.split(" "));
    }

    @ParameterizedTest
    @ValueSource(strings = {
        "sql92:größe CONTAINS 'dd'", "sql92:größe STARTSWITH 'mi'", "sql92:größe NOT ENDSWITH 'st'", "größe = 'middle'",
    })
    @Only(with = QPID, needs = "selectors that the client does not check")
    void whatQpidJmsCannotParseWorksWithItsCheckOff(String filter) throws Exception {
        send(queue(), draft("other").with("größe", "largest"), draft("match").with("größe", "middle"));
        assertThrows(InvalidSelectorException.class, () -> session(AUTO_ACKNOWLEDGE).createConsumer(queue(), filter));
        expectOnly(selecting(queue(), filter), "match");
    }

    @ParameterizedTest
    @CsvSource({"topic, sql92:", "sql92, ''"})
    void ofTenMessagesTheFiveGrayOnesReachTheConsumerGroup(String policy, String prefix) throws Exception {
        String name = unique(policy) + "::canary";
        String filter = prefix + "gray is not null and gray = 'dev1'";
        selecting(CLIENT.topic(name), filter).close();
        for (int index = 0; index < 10; index++) {
            send(topic(policy), index % 2 == 0 ? draft("m" + index).with("gray", "dev1") : draft("m" + index));
        }
        assertEquals(5, operator().depth(name));
        expectOnly(selecting(CLIENT.topic(name), filter), "m0", "m2", "m4", "m6", "m8");
    }

    @Test
    void anActiveGroupRefusesAConsumerWithAnotherFilter() throws Exception {
        Topic group = CLIENT.topic(unique("topic") + "::billing");
        MessageConsumer member = selecting(group, "tag:A");
        send(topic(), tagged("A1"), tagged("B1"));
        assertRefused(() -> selecting(group, "tag:B"), "filter");
        assertRefused(() -> consumer(group), "filter");
        expectOnly(member, "A1");
        expectNothing(selecting(group, "tag:A"));
    }

    @Test
    @Only(with = QPID, needs = "shared subscriptions")
    void anActiveSharedSubscriptionRefusesAConsumerWithAnotherSelector() throws Exception {
        MessageConsumer member = session(AUTO_ACKNOWLEDGE).createSharedConsumer(topic(), unique("name"), "TAGS = 'A'");
        Session other = connect().createSession(AUTO_ACKNOWLEDGE);
        assertRefused(() -> other.createSharedConsumer(topic(), unique("name"), "TAGS = 'B'"));
        send(topic(), tagged("A1"), tagged("B1"));
        expectOnly(member, "A1");
    }

    @Test
    void failedEvaluationsAreCountedOnTheirSubscription() throws Exception {
        String name = unique("topic") + "::billing";
        MessageConsumer member = selecting(CLIENT.topic(name), "sql92:qty > 10");
        send(topic(), draft("word").with("qty", "many"), draft("fraction").with("qty", "20.5"), draft("missing"),
                draft("match").with("qty", "20"));
        expectOnly(member, "match");
        assertEquals(2, operator().filterFailures(name));
    }

    @ParameterizedTest
    @CsvSource(delimiter = ';', quoteCharacter = '`', textBlock = """
            colour = 'red' AND; expected
            colour == 'red'; ==
            colour = NULL; IS NULL
            colour = ‘red’; quote
            TagA || TagB; tag:
            sql92:qty > 'abc'; string
            """)
    @Only(with = QPID, needs = "selectors that the client does not check")
    void aBadFilterFailsTheAttachWithItsColumnAndAHint(String filter, String hint) throws Exception {
        assertRefused(() -> selecting(queue(), filter), "invalid filter", "column", hint, "amqp:invalid-field");
        assertRefused(() -> selecting(topic(), filter), "invalid filter");
    }

    @Test
    @Only(with = QPID, needs = "selectors of over 64 KiB")
    void aListOfTenThousandValuesWorksAndEndlessNestingIsRefused() throws Exception {
        send(queue(), "v0", "v9999");
        String values = Stream.of(numbered("v", 10_000)).collect(Collectors.joining("','", "('", "')"));
        expectOnly(selecting(queue(), "label IN " + values), "v9999");
        assertRefused(() -> selecting(queue(), "(".repeat(20_000) + "a" + ")".repeat(20_000)), "invalid filter");
    }

    private static Draft tagged(String label) {
        return draft(label).with("TAGS", Draft.groupOf(label));
    }
}
