package io.github.towlinemq.interop;

import static java.nio.charset.StandardCharsets.UTF_8;

import jakarta.jms.BytesMessage;
import jakarta.jms.JMSConsumer;
import jakarta.jms.JMSContext;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.TextMessage;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.util.ArrayList;
import java.util.Base64;
import java.util.Collections;
import java.util.Enumeration;
import java.util.List;
import java.util.Locale;

/** Sends and receives with one of {@link Clients}. The suite's exchange_test.go describes the commands and lines. */
public final class Peer {
    private Peer() {
    }

    /** Runs one command. */
    public static void main(String[] arguments) throws IOException, JMSException {
        try (JMSContext context = Clients.factory(System.getProperty("client"), arguments[1]).createContext()) {
            switch (arguments[0]) {
                case "send" -> send(context, arguments[2]);
                case "receive" -> receive(context, arguments[2], Integer.parseInt(arguments[3]));
                default -> throw new IllegalArgumentException("unknown command " + arguments[0]);
            }
        }
    }

    private static void send(JMSContext context, String address) throws IOException, JMSException {
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in, UTF_8));
        for (String line = input.readLine(); line != null; line = input.readLine()) {
            context.createProducer().send(context.createQueue(address), parse(context, line));
        }
    }

    private static void receive(JMSContext context, String address, int count) throws JMSException {
        PrintStream output = new PrintStream(System.out, true, UTF_8);
        JMSConsumer consumer = context.createConsumer(context.createQueue(address));
        for (int received = 0; received < count; received++) {
            output.println(format(consumer.receive()));
        }
    }

    private static Message parse(JMSContext context, String line) throws JMSException {
        String[] fields = line.split("\t", -1);
        byte[] body = Base64.getDecoder().decode(fields[2]);
        Message message;
        if ("text".equals(fields[1])) {
            message = context.createTextMessage(new String(body, UTF_8));
        } else {
            BytesMessage bytes = context.createBytesMessage();
            bytes.writeBytes(body);
            message = bytes;
        }
        message.setJMSType(fields[0]);
        for (String property : List.of(fields).subList(3, fields.length)) {
            String[] parts = property.split(":", 3);
            message.setObjectProperty(parts[0], typed(parts[1], parts[2]));
        }
        return message;
    }

    private static Object typed(String type, String text) {
        return switch (type) {
            case "boolean" -> Boolean.valueOf(text);
            case "byte" -> Byte.valueOf(text);
            case "short" -> Short.valueOf(text);
            case "integer" -> Integer.valueOf(text);
            case "long" -> Long.valueOf(text);
            case "float" -> Float.valueOf(text);
            case "double" -> Double.valueOf(text);
            case "string" -> text;
            default -> throw new IllegalArgumentException("unknown type " + type);
        };
    }

    private static String format(Message message) throws JMSException {
        boolean isText = message instanceof TextMessage;
        byte[] body = isText ? message.getBody(String.class).getBytes(UTF_8) : message.getBody(byte[].class);
        List<String> fields = new ArrayList<>(List.of(message.getJMSType(), isText ? "text" : "bytes",
                body == null ? "" : Base64.getEncoder().encodeToString(body)));
        Enumeration<?> names = message.getPropertyNames();
        for (Object name : Collections.list(names)) {
            if (!name.toString().startsWith("JMS")) {
                Object value = message.getObjectProperty(name.toString());
                fields.add(name + ":" + value.getClass().getSimpleName().toLowerCase(Locale.ROOT) + ":" + value);
            }
        }
        return String.join("\t", fields);
    }
}
