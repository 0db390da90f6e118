package io.github.towlinemq.rocketmq;

import java.nio.charset.StandardCharsets;
import java.util.Map;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageAccessor;
import org.apache.rocketmq.common.message.MessageExt;

/** A message, or a place in a queue, as the test has it. */
public final class Note {
    public String topic;
    public String body;
    public Map<String, String> properties = Map.of();
    public int flag;
    public String id;
    public int queue;
    public long offset;
    public long time;
    public int retries;

    static Note of(Message message) {
        Note note = new Note();
        note.topic = message.getTopic();
        note.body = new String(message.getBody(), StandardCharsets.UTF_8);
        note.properties = message.getProperties();
        note.flag = message.getFlag();
        if (message instanceof MessageExt stored) {
            note.id = stored.getMsgId();
            note.queue = stored.getQueueId();
            note.offset = stored.getQueueOffset();
            note.time = stored.getStoreTimestamp();
            note.retries = stored.getReconsumeTimes();
        }
        return note;
    }

    /** Tags, keys and delays are properties too, which the message's setters only write. */
    Message toMessage() {
        Message message = new Message(topic, body.getBytes(StandardCharsets.UTF_8));
        message.setFlag(flag);
        properties.forEach((name, value) -> MessageAccessor.putProperty(message, name, value));
        return message;
    }
}
