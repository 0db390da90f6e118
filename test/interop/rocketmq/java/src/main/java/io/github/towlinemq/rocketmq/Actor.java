package io.github.towlinemq.rocketmq;

import java.util.List;

/** A producer or a consumer that has started. */
interface Actor {
    default List<Note> run(String command, List<Note> notes) throws Exception {
        throw new UnsupportedOperationException(command);
    }

    void stop();
}
