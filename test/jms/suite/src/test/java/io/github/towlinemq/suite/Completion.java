package io.github.towlinemq.suite;

import jakarta.jms.CompletionListener;
import jakarta.jms.Message;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeUnit;

/** The outcome of one asynchronous send. */
final class Completion implements CompletionListener {
    private final CompletableFuture<Message> outcome = new CompletableFuture<>();

    @Override
    public void onCompletion(Message message) {
        outcome.complete(message);
    }

    @Override
    public void onException(Message message, Exception failure) {
        outcome.completeExceptionally(failure);
    }

    boolean isDone() {
        return outcome.isDone();
    }

    /** Waits for the outcome, and returns the message or throws the refusal. */
    Message confirmed() throws Exception {
        try {
            return outcome.get(Checks.PATIENCE_MILLIS, TimeUnit.MILLISECONDS);
        } catch (ExecutionException failure) {
            throw (Exception) failure.getCause();
        }
    }
}
