package io.github.towlinemq.suite;

import io.github.towlinemq.harness.Broker;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;

/** A TCP proxy on loopback between clients and a test's broker. It keeps its port when the broker restarts. */
final class Wire implements AutoCloseable {
    private final Broker broker;
    private final ServerSocket listener = new ServerSocket(0, 50, InetAddress.getByName("127.0.0.1"));
    private final Set<Socket> sockets = ConcurrentHashMap.newKeySet();
    private final AtomicLong bytesToBroker = new AtomicLong();
    private final AtomicLong bytesToClients = new AtomicLong();
    private final AtomicLong bytesLost = new AtomicLong();
    private volatile long cutAtBytes = Long.MAX_VALUE;
    private volatile boolean losingReplies;
    private volatile boolean losingRequests;
    private volatile long pauseMillis;
    private volatile CompletableFuture<Void> requestsMayPass = CompletableFuture.completedFuture(null);

    Wire(Broker broker) throws IOException {
        this.broker = broker;
        background(this::accept);
    }

    int port() {
        return listener.getLocalPort();
    }

    String url() {
        return "amqp://127.0.0.1:" + port();
    }

    long bytesToBroker() {
        return bytesToBroker.get();
    }

    long bytesToClients() {
        return bytesToClients.get();
    }

    /** Drops the present connections with no goodbye, as the death of a process does. New ones work. */
    void cut() {
        List<Socket> present = List.copyOf(sockets);
        cutAtBytes = Long.MAX_VALUE;
        present.forEach(this::discard);
        losingReplies = false;
        losingRequests = false;
        bytesLost.set(0);
    }

    /** Cuts once this many more bytes have crossed, in either direction. */
    void cutAfter(long bytes) {
        cutAtBytes = bytesToBroker.get() + bytesToClients.get() + bytes;
    }

    /** Throws away what the broker sends, until the next cut. */
    void loseReplies() {
        losingReplies = true;
    }

    /** Throws away what the clients send, until the next cut. */
    void loseRequests() {
        losingRequests = true;
    }

    /** Keeps what the clients send from the broker, until the result is completed. It counts as having crossed. */
    CompletableFuture<Void> holdRequests() {
        requestsMayPass = new CompletableFuture<>();
        return requestsMayPass;
    }

    /** Returns how much has been thrown away since the last cut. */
    long bytesLost() {
        return bytesLost.get();
    }

    /** Pauses after each 64 KiB at most, which limits each direction to 64 KiB for each pause. */
    void slowDown(long millis) {
        pauseMillis = millis;
    }

    @Override
    public void close() throws IOException {
        listener.close();
        requestsMayPass.complete(null);
        cut();
    }

    private void accept() {
        try {
            while (true) {
                join(listener.accept());
            }
        } catch (IOException closed) {
            cut();
        }
    }

    private void join(Socket client) {
        Socket server;
        try {
            server = new Socket(listener.getInetAddress(), broker.amqpPort());
        } catch (IOException brokerIsDown) {
            discard(client);
            return;
        }
        sockets.addAll(List.of(client, server));
        background(() -> pump(client, server, bytesToBroker));
        background(() -> pump(server, client, bytesToClients));
    }

    private void pump(Socket from, Socket to, AtomicLong crossed) {
        byte[] buffer = new byte[64 * 1024];
        try {
            to.setTcpNoDelay(true);
            InputStream input = from.getInputStream();
            for (int length = input.read(buffer); length >= 0; length = input.read(buffer)) {
                if (crossed == bytesToClients ? losingReplies : losingRequests) {
                    bytesLost.addAndGet(length);
                    continue;
                }
                crossed.addAndGet(length);
                if (crossed == bytesToBroker) {
                    requestsMayPass.join();
                }
                to.getOutputStream().write(buffer, 0, length);
                if (bytesToBroker.get() + bytesToClients.get() >= cutAtBytes) {
                    cut();
                }
                TimeUnit.MILLISECONDS.sleep(pauseMillis);
            }
        } catch (IOException | InterruptedException lost) {
            // One side has gone, and the other must learn of it just as at the end of the stream.
        } finally {
            discard(from);
            discard(to);
        }
    }

    private void discard(Socket socket) {
        sockets.remove(socket);
        try {
            socket.close();
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
    }

    private static void background(Runnable task) {
        Thread thread = new Thread(task, "wire");
        thread.setDaemon(true);
        thread.start();
    }
}
