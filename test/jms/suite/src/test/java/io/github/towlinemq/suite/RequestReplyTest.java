package io.github.towlinemq.suite;

import static io.github.towlinemq.suite.Checks.PATIENCE_MILLIS;
import static io.github.towlinemq.suite.Checks.expect;
import static io.github.towlinemq.suite.Checks.expectNothing;
import static io.github.towlinemq.suite.Draft.draft;
import static jakarta.jms.Session.AUTO_ACKNOWLEDGE;
import static jakarta.jms.Session.SESSION_TRANSACTED;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotNull;

import io.github.towlinemq.harness.Broker;
import jakarta.jms.Connection;
import jakarta.jms.ConnectionFactory;
import jakarta.jms.Destination;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Session;
import org.apache.camel.CamelContext;
import org.apache.camel.component.jms.JmsComponent;
import org.apache.camel.impl.DefaultCamelContext;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.jms.core.JmsTemplate;
import org.springframework.jms.listener.DefaultMessageListenerContainer;
import org.springframework.jms.listener.adapter.MessageListenerAdapter;

/** Request and reply through temporary queues, on one broker and across routes. */
class RequestReplyTest extends BrokerTest {
    @Test
    void springSendsAndReceivesFromASiteThroughAHub() throws Exception {
        JmsTemplate template = new JmsTemplate(siteOfAService());
        template.setReceiveTimeout(PATIENCE_MILLIS);
        for (String question : Checks.numbered("q", 5)) {
            Message reply = template.sendAndReceive("service", session -> session.createTextMessage(question));
            assertNotNull(reply, question);
            assertEquals("re: " + question, reply.getBody(String.class));
        }
    }

    @Test
    void camelExchangesInOutFromASiteThroughAHub() throws Exception {
        ConnectionFactory site = siteOfAService();
        CamelContext camel = closing(new DefaultCamelContext());
        camel.addComponent("jms", JmsComponent.jmsComponentAutoAcknowledge(site));
        camel.start();
        for (String question : Checks.numbered("q", 5)) {
            assertEquals("re: " + question, camel.createProducerTemplate().requestBody("jms:queue:service", question));
        }
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void aTransactedResponderCommitsOnceWhenItsRequesterHasGone(boolean anonymous) throws Exception {
        useOwnBroker();
        try (Connection requester = connect()) {
            Session session = requester.createSession(AUTO_ACKNOWLEDGE);
            Sender requests = sender(session, queue());
            Message request = requests.prepare(draft("question"));
            request.setJMSReplyTo(session.createTemporaryQueue());
            requests.producer().send(request);
        }
        Session responder = session(SESSION_TRANSACTED);
        MessageConsumer requests = responder.createConsumer(queue());
        Destination replyTo = expect(requests, "question").getJMSReplyTo();
        if (anonymous) {
            sender(responder, null).sendTo(replyTo, draft("answer"));
        } else {
            sender(responder, replyTo).send("answer");
        }
        responder.commit();
        expectNothing(requests);
        assertEquals(1, operator().removed(queue().getQueueName(), "acknowledged"));
        assertEquals(1, operator().droppedReplies());
    }

    /** Returns a site that dials a hub, which dials the broker where a transacted Spring listener answers. */
    private ConnectionFactory siteOfAService() throws Exception {
        Broker host = closing(new Broker("[[queue]]\nname = 'service'\n"));
        Broker site = forwardingTo(forwardingTo(host));
        DefaultMessageListenerContainer listener = new DefaultMessageListenerContainer();
        listener.setConnectionFactory(CLIENT.factory(host.amqpPort(), false));
        listener.setDestinationName("service");
        listener.setSessionTransacted(true);
        listener.setMessageListener(new MessageListenerAdapter(new Service()));
        listener.afterPropertiesSet();
        listener.start();
        closing(listener::destroy);
        return CLIENT.factory(site.amqpPort(), false);
    }

    private Broker forwardingTo(Broker target) throws Exception {
        return closing(new Broker("[routing]\ntargets = ['" + target.amqpUrl() + "']\n"));
    }

    /** Spring finds the method by its name. */
    public static final class Service {
        public String handleMessage(String question) {
            return "re: " + question;
        }
    }
}
