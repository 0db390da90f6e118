package io.github.towlinemq.harness;

import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;

/** Finds the towline binary: the one that TOWLINE_BINARY names, or else one built from the enclosing checkout. */
public final class Binary {
    private static Path built;

    private Binary() {
    }

    /** Returns a command that runs the binary, unaffected by the TOWLINE_ variables of whoever runs the tests. */
    public static ProcessBuilder command(String... arguments) throws IOException, InterruptedException {
        ProcessBuilder command = new ProcessBuilder(path().toString());
        command.command().addAll(List.of(arguments));
        command.environment().keySet().removeIf(name -> name.startsWith("TOWLINE_"));
        return command;
    }

    private static synchronized Path path() throws IOException, InterruptedException {
        String named = System.getenv("TOWLINE_BINARY");
        if (named != null && !named.isEmpty()) {
            // Maven runs each module in its own directory, so a relative path is taken from the repository's root.
            Path path = repository().resolve(named);
            if (!Files.isExecutable(path)) {
                throw new IOException("TOWLINE_BINARY names " + path + ", which is not an executable file");
            }
            return path;
        }
        if (built == null) {
            built = build();
        }
        return built;
    }

    private static Path build() throws IOException, InterruptedException {
        Path output = repository().resolve("target").resolve("towline");
        Process compiler = new ProcessBuilder("go", "build", "-o", output.toString(), "./cmd/towline")
                .directory(repository().toFile()).redirectErrorStream(true).start();
        String messages = new String(compiler.getInputStream().readAllBytes(), StandardCharsets.UTF_8);
        if (compiler.waitFor() != 0) {
            throw new IOException("go build failed:\n" + messages);
        }
        return output;
    }

    private static Path repository() throws IOException {
        Path start = Path.of("").toAbsolutePath();
        for (Path directory = start; directory != null; directory = directory.getParent()) {
            if (Files.exists(directory.resolve("go.mod"))) {
                return directory;
            }
        }
        throw new IOException("no go.mod in or above " + start);
    }
}
