package io.github.towlinemq.rocketmq;

import com.alibaba.fastjson.JSON;
import com.alibaba.fastjson.JSONArray;
import com.alibaba.fastjson.JSONObject;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/** Runs producers and consumers as its input says, many at once. The lines are described in driver_test.go. */
public final class Driver {
    private static final PrintStream OUT = new PrintStream(System.out, true, StandardCharsets.UTF_8);
    private static final Map<Integer, Actor> ACTORS = new ConcurrentHashMap<>();

    private Driver() {
    }

    public static void main(String[] arguments) throws IOException {
        // What the client itself prints is no line for the test.
        System.setOut(System.err);
        BufferedReader in = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line = in.readLine(); line != null; line = in.readLine()) {
            JSONObject command = JSON.parseObject(line);
            new Thread(() -> answer(command)).start();
        }
        Runtime.getRuntime().halt(0);
    }

    /** Tells the test of a message that has come to an actor. */
    static void report(int actor, Note note) {
        OUT.println(JSON.toJSONString(Map.of("actor", actor, "notes", new Note[] {note})));
    }

    private static void answer(JSONObject command) {
        JSONObject answer = new JSONObject().fluentPut("call", command.get("call"));
        try {
            answer.put("notes", run(command));
        } catch (Exception | LinkageError failure) {
            answer.put("error", failure + (failure.getCause() == null ? "" : ", from " + failure.getCause()));
        }
        OUT.println(answer.toJSONString());
    }

    private static Object run(JSONObject command) throws Exception {
        int actor = command.getIntValue("actor");
        Settings settings = new Settings(command.getJSONObject("settings"));
        switch (command.getString("do")) {
            case "producer" -> ACTORS.put(actor, new Producer(actor, settings));
            case "push" -> ACTORS.put(actor, new PushConsumer(actor, settings));
            case "pull" -> ACTORS.put(actor, new PullConsumer(settings));
            case "stop" -> ACTORS.remove(actor).stop();
            default -> {
                JSONArray notes = command.getJSONArray("notes");
                return ACTORS.get(actor).run(command.getString("do"), notes.toJavaList(Note.class));
            }
        }
        return null;
    }
}
