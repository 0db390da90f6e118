package io.github.towlinemq.interop;

import jakarta.jms.BytesMessage;
import jakarta.jms.JMSException;
import jakarta.jms.MapMessage;
import jakarta.jms.Message;
import jakarta.jms.MessageEOFException;
import jakarta.jms.ObjectMessage;
import jakarta.jms.Session;
import jakarta.jms.StreamMessage;
import jakarta.jms.TextMessage;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.Enumeration;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.TreeMap;

/** Makes a message of each type, and says what is in one. */
final class Samples {
    static final List<String> TYPES = List.of("plain", "text", "bytes", "map", "stream", "object");
    static final String PROSE = "größe 大小 🙂 \0 rope\n";

    private static final List<Object> PROPERTIES = Arrays.asList(
            true, Byte.MIN_VALUE, Short.MIN_VALUE, Integer.MIN_VALUE, Long.MAX_VALUE, 1.5f, -0.1, PROSE, "", null);
    private static final int PROSE_BYTES = 27;
    private static final int SHOWN = 100;

    private Samples() {
    }

    /** Returns a message whose body has about so many bytes, or is left unset for 0. */
    static Message make(Session session, String type, int size) throws JMSException {
        return switch (type) {
            case "text" -> session.createTextMessage(size == 0 ? null : prose(size));
            case "bytes" -> fill(session.createBytesMessage(), size);
            case "map" -> fill(session.createMapMessage(), size);
            case "stream" -> fill(session.createStreamMessage(), size);
            case "object" -> session.createObjectMessage(size == 0 ? null : noise(size));
            default -> session.createMessage();
        };
    }

    static void addProperties(Message message) throws JMSException {
        for (int index = 0; index < PROPERTIES.size(); index++) {
            message.setObjectProperty("p" + index, PROPERTIES.get(index));
        }
        message.setStringProperty("größe", prose(10_000));
    }

    private static String prose(int size) {
        return PROSE.repeat(size / PROSE_BYTES);
    }

    private static byte[] noise(int size) {
        byte[] bytes = new byte[size];
        new Random(size).nextBytes(bytes);
        return bytes;
    }

    private static List<Object> values(int size) {
        List<Object> values = new ArrayList<>();
        if (size > 0) {
            values.addAll(PROPERTIES);
            values.addAll(List.of('é', prose(size / 2), noise(size / 2), "last"));
        }
        return values;
    }

    private static Message fill(BytesMessage message, int size) throws JMSException {
        message.writeBytes(noise(size));
        return message;
    }

    private static Message fill(MapMessage message, int size) throws JMSException {
        List<Object> values = values(size);
        for (int index = 0; index < values.size(); index++) {
            message.setObject(PROSE + index, values.get(index));
        }
        return message;
    }

    private static Message fill(StreamMessage message, int size) throws JMSException {
        for (Object value : values(size)) {
            message.writeObject(value);
        }
        return message;
    }

    /** Returns the type and the body of a message that was received, or of a sample that was made. */
    static String describeBody(Message message) throws JMSException {
        if (message instanceof TextMessage text) {
            return "text " + show(text.getText());
        }
        if (message instanceof BytesMessage bytes) {
            bytes.reset();
            byte[] body = new byte[(int) bytes.getBodyLength()];
            bytes.readBytes(body);
            return "bytes " + show(body);
        }
        if (message instanceof MapMessage map) {
            Map<String, String> entries = new TreeMap<>();
            for (String name : names(map.getMapNames())) {
                entries.put(show(name), show(map.getObject(name)));
            }
            return "map " + entries;
        }
        if (message instanceof StreamMessage stream) {
            return "stream " + items(stream);
        }
        return message instanceof ObjectMessage object ? "object " + show(object.getObject()) : "plain";
    }

    private static List<String> items(StreamMessage stream) throws JMSException {
        List<String> items = new ArrayList<>();
        stream.reset();
        try {
            while (true) {
                items.add(show(stream.readObject()));
            }
        } catch (MessageEOFException end) {
            return items;
        }
    }

    static List<String> names(Enumeration<?> names) {
        return Collections.list(names).stream().map(Object::toString).sorted().toList();
    }

    /** Returns a value with its type, on one line, and only a digest of a long one. */
    static String show(Object value) {
        if (value instanceof byte[] bytes) {
            return bytes.length + " bytes #" + Arrays.hashCode(bytes);
        }
        if (value instanceof String text && text.length() > SHOWN) {
            return text.length() + " characters #" + text.hashCode();
        }
        return value == null ? "null" : value.getClass().getSimpleName() + ":" + value.toString().replace("\n", "\\n");
    }
}
