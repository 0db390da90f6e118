package io.github.towlinemq.harness;

import java.io.BufferedReader;
import java.io.EOFException;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Comparator;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.regex.MatchResult;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/** One {@code towline serve} process on loopback, with ports of its own and a temporary data directory. */
public final class Broker implements AutoCloseable {
    private static final Pattern READY = Pattern.compile("msg=ready .*amqp=\\S+:(\\d+) .*http=\\S+:(\\d+)");
    private static final Pattern TLS = Pattern.compile("msg=ready .*amqps=\\S+:(\\d+)");
    private static final long TIMEOUT_SECONDS = 30;
    private static final int LOG_LINES_SHOWN = 40;

    private final Path directory;
    private final List<String> log = new CopyOnWriteArrayList<>();
    private final Thread reaper = new Thread(this::kill);
    private volatile Process process;
    private volatile int amqpPort;
    private volatile int httpPort;

    /** Starts a broker with the given text as its configuration file, and waits until it is ready. */
    public Broker(String configuration) throws IOException, InterruptedException {
        directory = Files.createTempDirectory("towline-jms-");
        Files.writeString(directory.resolve("towline.toml"), configuration);
        Runtime.getRuntime().addShutdownHook(reaper);
        try {
            start();
        } catch (IOException failure) {
            close();
            throw failure;
        }
    }

    /** Starts the broker on the data that it has, with new ports. */
    public void start() throws IOException, InterruptedException {
        Process started = Binary.command("serve", "--config", directory.resolve("towline.toml").toString(),
                "--data", directory.resolve("data").toString(), "--amqp", "127.0.0.1:0", "--http", "127.0.0.1:0")
                .redirectErrorStream(true).start();
        process = started;
        CompletableFuture<MatchResult> ready = new CompletableFuture<>();
        Thread reader = new Thread(() -> readLog(started, ready), "towline-log");
        reader.setDaemon(true);
        reader.start();
        try {
            MatchResult ports = ready.get(TIMEOUT_SECONDS, TimeUnit.SECONDS);
            httpPort = Integer.parseInt(ports.group(2));
            amqpPort = Integer.parseInt(ports.group(1));
        } catch (ExecutionException | TimeoutException failure) {
            throw new IOException("the broker did not become ready:\n" + logTail(), failure);
        }
    }

    /** Ends the broker as {@code kill -9} does. */
    public void kill() {
        amqpPort = 0;
        if (process != null) {
            process.toHandle().destroyForcibly();
            process.onExit().join();
        }
    }

    /** Sends SIGTERM and returns the exit status. */
    public int stop() throws IOException, InterruptedException {
        amqpPort = 0;
        process.toHandle().destroy();
        if (!process.waitFor(TIMEOUT_SECONDS, TimeUnit.SECONDS)) {
            throw new IOException("the broker did not stop:\n" + logTail());
        }
        return process.exitValue();
    }

    /** Kills the broker and starts it again. */
    public void crashAndRestart() throws IOException, InterruptedException {
        kill();
        start();
    }

    /** Returns the AMQP port, or 0 while the broker is down. */
    public int amqpPort() {
        return amqpPort;
    }

    /** Returns the TLS port of a broker whose configuration has one. */
    public int tlsPort() {
        return log.stream().map(TLS::matcher).filter(Matcher::find).map(found -> Integer.parseInt(found.group(1)))
                .reduce((earlier, later) -> later).orElseThrow();
    }

    public String amqpUrl() {
        return "amqp://127.0.0.1:" + amqpPort;
    }

    public String httpUrl() {
        return "http://127.0.0.1:" + httpPort;
    }

    /** Returns the last lines that the broker has logged, over all its starts. */
    public String logTail() {
        List<String> lines = List.copyOf(log);
        return String.join("\n", lines.subList(Math.max(0, lines.size() - LOG_LINES_SHOWN), lines.size()));
    }

    @Override
    public void close() throws IOException {
        kill();
        Runtime.getRuntime().removeShutdownHook(reaper);
        try (Stream<Path> files = Files.walk(directory)) {
            for (Path file : files.sorted(Comparator.reverseOrder()).toList()) {
                Files.delete(file);
            }
        }
    }

    private void readLog(Process source, CompletableFuture<MatchResult> ready) {
        try (BufferedReader lines = source.inputReader(StandardCharsets.UTF_8)) {
            for (String line = lines.readLine(); line != null; line = lines.readLine()) {
                log.add(line);
                Matcher matcher = READY.matcher(line);
                if (matcher.find()) {
                    ready.complete(matcher.toMatchResult());
                }
            }
            ready.completeExceptionally(new EOFException("the broker exited"));
        } catch (IOException failure) {
            ready.completeExceptionally(failure);
        }
    }
}
