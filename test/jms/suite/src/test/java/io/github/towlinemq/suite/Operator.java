package io.github.towlinemq.suite;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.google.gson.JsonObject;
import com.google.gson.JsonParser;
import io.github.towlinemq.harness.Binary;
import io.github.towlinemq.harness.Broker;
import jakarta.jms.Queue;
import jakarta.jms.Topic;
import java.net.URI;
import java.net.URLEncoder;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.nio.charset.StandardCharsets;
import java.time.Duration;

/** The operator's HTTP routes, for what JMS can neither see nor do. */
record Operator(Broker broker) {
    private static final HttpClient HTTP = HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();

    /** Returns how many messages a queue, or a subscription named topic::name, holds. */
    long depth(String queue) throws Exception {
        return number("queues/" + escape(queue), "depth");
    }

    /** Returns how many messages have left a queue for the given reason. */
    long removed(String queue, String reason) throws Exception {
        return get("queues/" + escape(queue)).getAsJsonObject("removed").get(reason).getAsLong();
    }

    long filterFailures(String subscription) throws Exception {
        return number("queues/" + escape(subscription), "filter_failures");
    }

    long unrouted(Topic topic) throws Exception {
        return number("topics/" + escape(topic.getTopicName()), "unrouted");
    }

    long droppedReplies() throws Exception {
        return number("status", "dropped_replies");
    }

    /** Returns how many transactions are prepared. */
    int inDoubt() throws Exception {
        return get("transactions").getAsJsonArray("items").size();
    }

    /** Commits or rolls back the oldest prepared transaction. */
    void decideOldest(String decision) throws Exception {
        JsonObject oldest = get("transactions").getAsJsonArray("items").get(0).getAsJsonObject();
        request("POST", "transactions/" + oldest.get("id").getAsString() + "/" + decision);
    }

    /** Returns a subscription's filter, with its dialect. */
    String filter(String subscription) throws Exception {
        return get("queues/" + escape(subscription)).get("filter").getAsString();
    }

    /** Runs one of the operator's commands, which must succeed. */
    void run(String... arguments) throws Exception {
        ProcessBuilder command = Binary.command(arguments).redirectErrorStream(true);
        command.environment().put("TOWLINE_HTTP_URL", broker.httpUrl());
        Process process = command.start();
        String output = new String(process.getInputStream().readAllBytes(), StandardCharsets.UTF_8);
        assertEquals(0, process.waitFor(), output);
    }

    void delete(String queue) throws Exception {
        request("DELETE", "queues/" + escape(queue));
    }

    /** Applies "retry" or "skip" to the head of a held ordering group. */
    void resolve(Queue queue, String group, String action) throws Exception {
        request("POST", "queues/" + escape(queue.getQueueName()) + "/groups/" + escape(group) + "/" + action);
    }

    private long number(String path, String field) throws Exception {
        JsonObject answer = get(path);
        assertTrue(answer.has(field), () -> "no " + field + " in " + answer);
        return answer.get(field).getAsLong();
    }

    private JsonObject get(String path) throws Exception {
        return JsonParser.parseString(request("GET", path)).getAsJsonObject();
    }

    private String request(String method, String path) throws Exception {
        HttpRequest request = HttpRequest.newBuilder(URI.create(broker.httpUrl() + "/api/v1/" + path))
                .method(method, HttpRequest.BodyPublishers.noBody())
                .timeout(Duration.ofMillis(Checks.PATIENCE_MILLIS)).build();
        HttpResponse<String> response = HTTP.send(request, HttpResponse.BodyHandlers.ofString());
        assertEquals(2, response.statusCode() / 100, () -> method + " " + path + ": " + response.body());
        return response.body();
    }

    private static String escape(String segment) {
        return URLEncoder.encode(segment, StandardCharsets.UTF_8).replace("+", "%20");
    }
}
