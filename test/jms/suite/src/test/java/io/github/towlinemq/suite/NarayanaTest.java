package io.github.towlinemq.suite;

import static io.github.towlinemq.suite.Checks.PATIENCE_MILLIS;
import static io.github.towlinemq.suite.Checks.await;
import static io.github.towlinemq.suite.Checks.expectNothing;
import static io.github.towlinemq.suite.Checks.expectOnly;
import static javax.transaction.xa.XAResource.TMSTARTRSCAN;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotEquals;

import io.github.towlinemq.harness.Broker;
import jakarta.jms.Session;
import jakarta.jms.XAConnection;
import java.io.IOException;
import java.io.Writer;
import java.lang.ProcessBuilder.Redirect;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.NoSuchElementException;
import java.util.Optional;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.stream.Stream;
import javax.transaction.xa.XAResource;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Narayana moves messages between two brokers, while each of the three processes is killed at each step. */
class NarayanaTest extends ActiveMqTest {
    @TempDir
    private Path directory;
    private Broker target;
    private List<String> arguments;
    private Process mover;

    /** The process that is killed. */
    enum Victim { MOVER, SOURCE, TARGET }

    @Timeout(value = 10, unit = TimeUnit.MINUTES)
    @ParameterizedTest
    @CsvSource({"MOVER, false", "MOVER, true", "SOURCE, false", "SOURCE, true", "TARGET, false", "TARGET, true"})
    void everyMessageEndsInExactlyOnePlace(Victim victim, boolean failover) throws Exception {
        startAll(failover);
        int moved = 0;
        for (String step : Mover.STEPS) {
            send(CLIENT.queue(Mover.SOURCE), step);
            assertEquals("paused", ask(step));
            String outcome = killAndGoOn(victim);
            assertNotEquals("heuristic", outcome, step);
            await("nothing is in doubt " + step, () -> ask("recover").equals("recovered")
                    && operator().inDoubt() + new Operator(target).inDoubt() == 0);

            long arrived = new Operator(target).depth(Mover.TARGET) - moved;
            assertEquals(1, operator().depth(Mover.SOURCE) + arrived, step);
            if (!outcome.equals("unknown") || Mover.STEPS.indexOf(step) >= Mover.STEPS.indexOf("before commit 1")) {
                assertEquals(outcome.equals("rolled back") ? 0 : 1, arrived, outcome + " " + step);
            }
            if (arrived == 0) {
                await("the message moves after all, " + step, () -> ask("move").equals("committed"));
            }
            assertEquals(0, operator().depth(Mover.SOURCE), step);
            moved++;
        }
        Session session = connect(CLIENT.factory(target.amqpPort(), false)).createSession();
        expectOnly(session.createConsumer(CLIENT.queue(Mover.TARGET)), Mover.STEPS.toArray(String[]::new));
        expectNothing(deadLetters());
    }

    /** The manager has logged its commit before "before commit 1", and would roll back after any earlier step. */
    @ParameterizedTest
    @CsvSource({"after prepare 2, commit", "after prepare 2, rollback", "before commit 1, commit",
        "before commit 1, rollback"})
    void recoveryEndsABranchThatAnOperatorHasDecided(String step, String decision) throws Exception {
        startAll(false);
        send(CLIENT.queue(Mover.SOURCE), step);
        assertEquals("paused", ask(step));
        mover.destroyForcibly().waitFor();
        new Operator(target).decideOldest(decision);
        XAConnection connection = closing(ActiveMq.xaFactory(target.amqpPort(), false).createXAConnection());
        XAResource resource = connection.createXASession().getXAResource();
        assertEquals(1, resource.recover(TMSTARTRSCAN).length);

        startMover();
        await("no branch is left", () -> ask("recover").equals("recovered")
                && operator().inDoubt() + resource.recover(TMSTARTRSCAN).length == 0);
        boolean managerCommits = step.equals("before commit 1");
        assertEquals(managerCommits ? 0 : 1, operator().depth(Mover.SOURCE));
        assertEquals(decision.equals("commit") ? 1 : 0, new Operator(target).depth(Mover.TARGET));
        String log = Files.readString(directory.resolve("mover.log"));
        assertEquals(managerCommits != decision.equals("commit"), log.contains("XA_HEUR"), log);
    }

    private void startAll(boolean failover) throws Exception {
        useOwnBroker();
        target = closing(new Broker("[[queue]]\nname = '" + Mover.TARGET + "'\n"));
        arguments = Stream.of(directory, wire().port(), closing(new Wire(target)).port(), failover)
                .map(Object::toString).toList();
        startMover();
    }

    /** Returns the outcome that the mover reports. It goes on while its broker is still down. */
    private String killAndGoOn(Victim victim) throws Exception {
        if (victim == Victim.MOVER) {
            mover.destroyForcibly().waitFor();
            startMover();
            return "unknown";
        }
        (victim == Victim.SOURCE ? broker() : target).kill();
        tell("go on");
        if (victim == Victim.SOURCE) {
            crashAndRestart();
        } else {
            target.start();
        }
        return answer();
    }

    private void startMover() throws IOException {
        ProcessBuilder command = new ProcessBuilder(Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-cp", System.getProperty("java.class.path"),
                Mover.class.getName());
        command.command().addAll(arguments);
        Process started = command.redirectError(Redirect.appendTo(directory.resolve("mover.log").toFile())).start();
        closing(() -> started.destroyForcibly().waitFor());
        mover = started;
    }

    private String ask(String line) throws Exception {
        tell(line);
        return answer();
    }

    private void tell(String line) throws IOException {
        Writer input = mover.outputWriter(StandardCharsets.UTF_8);
        input.write(line + "\n");
        input.flush();
    }

    /** Waits longer than usual, since the answer may need a JVM's start. */
    private String answer() throws Exception {
        Future<String> line = inBackground(mover.inputReader(StandardCharsets.UTF_8)::readLine);
        try {
            return Optional.ofNullable(line.get(4 * PATIENCE_MILLIS, TimeUnit.MILLISECONDS)).orElseThrow();
        } catch (TimeoutException | NoSuchElementException silence) {
            throw new AssertionError("the mover's log:\n" + Files.readString(directory.resolve("mover.log")), silence);
        }
    }
}
