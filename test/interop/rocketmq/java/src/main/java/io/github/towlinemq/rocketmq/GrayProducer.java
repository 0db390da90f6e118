package io.github.towlinemq.rocketmq;

import java.nio.charset.StandardCharsets;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.common.message.Message;

/** Sends ten messages, every other one for the gray release, and exits. The argument is the name server. */
public final class GrayProducer {
    private GrayProducer() {
    }

    public static void main(String[] arguments) throws Exception {
        DefaultMQProducer producer = new DefaultMQProducer("producers");
        producer.setNamesrvAddr(arguments[0]);
        producer.start();
        for (int index = 0; index < 10; index++) {
            Message message = new Message("orders", ("m" + index).getBytes(StandardCharsets.UTF_8));
            if (index % 2 == 0) {
                message.putUserProperty("gray", "dev1");
            }
            System.out.println(producer.send(message).getSendStatus());
        }
        producer.shutdown();
    }
}
