package io.github.towlinemq.harness;

import java.io.IOException;
import java.io.Writer;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.GeneralSecurityException;
import java.security.KeyStore;
import java.util.Base64;
import javax.net.ssl.KeyManager;
import javax.net.ssl.KeyManagerFactory;
import javax.net.ssl.TrustManager;
import javax.net.ssl.TrustManagerFactory;

/** A self-signed certificate for 127.0.0.1 and users, as parts of a broker's configuration. */
public final class Credentials {
    /** The password of every user. */
    public static final String PASSWORD = "open sesame";
    private static final String ALIAS = "broker";

    private final Path certificateFile;
    private final Path keyFile;
    private final KeyStore store;

    /** Makes the certificate, and keeps its files in a directory. */
    public Credentials(Path directory) throws IOException, InterruptedException, GeneralSecurityException {
        Path file = directory.resolve("broker.p12");
        run(new ProcessBuilder(Path.of(System.getProperty("java.home"), "bin", "keytool").toString(),
                "-J-XX:TieredStopAtLevel=1", "-genkeypair", "-alias", ALIAS, "-keyalg", "EC", "-dname", "CN=broker",
                "-ext", "san=ip:127.0.0.1,dns:localhost", "-keystore", file.toString(), "-storepass", PASSWORD), "");
        store = KeyStore.getInstance(file.toFile(), PASSWORD.toCharArray());
        certificateFile = writePem(directory.resolve("broker.pem"), "CERTIFICATE",
                store.getCertificate(ALIAS).getEncoded());
        keyFile = writePem(directory.resolve("broker.key"), "PRIVATE KEY",
                store.getKey(ALIAS, PASSWORD.toCharArray()).getEncoded());
    }

    /** Returns the tables of a user, and of a role with the same name whose lines are the grants. */
    public static String user(String name, String... grants) throws IOException, InterruptedException {
        return "[[role]]\nname = '" + name + "'\n" + String.join("\n", grants) + "\n"
                + run(Binary.command("user", name, "--role", name), PASSWORD);
    }

    /** Returns the tables that open a TLS port. */
    public String listener() {
        return "[listen]\namqps = '127.0.0.1:0'\n[tls]\ncert_file = '" + certificateFile + "'\nkey_file = '" + keyFile
                + "'\n";
    }

    /** Returns the key that follows {@link #listener} to accept a client's certificate, whose name is "broker". */
    public String asClientAuthority() {
        return "client_ca_file = '" + certificateFile + "'\n";
    }

    /** Returns what a client needs to present the certificate as its own. */
    public KeyManager[] identity() throws GeneralSecurityException {
        KeyManagerFactory factory = KeyManagerFactory.getInstance(KeyManagerFactory.getDefaultAlgorithm());
        factory.init(store, PASSWORD.toCharArray());
        return factory.getKeyManagers();
    }

    /** Returns what a client needs to accept the certificate. */
    public TrustManager[] trust() throws GeneralSecurityException {
        TrustManagerFactory factory = TrustManagerFactory.getInstance(TrustManagerFactory.getDefaultAlgorithm());
        factory.init(store);
        return factory.getTrustManagers();
    }

    private static Path writePem(Path file, String kind, byte[] content) throws IOException {
        String text = Base64.getMimeEncoder(64, new byte[] {'\n'}).encodeToString(content);
        return Files.writeString(file, "-----BEGIN " + kind + "-----\n" + text + "\n-----END " + kind + "-----\n");
    }

    private static String run(ProcessBuilder command, String input) throws IOException, InterruptedException {
        Process process = command.start();
        try (Writer pipe = process.outputWriter(StandardCharsets.UTF_8)) {
            pipe.write(input);
        }
        String output = new String(process.getInputStream().readAllBytes(), StandardCharsets.UTF_8);
        if (process.waitFor() != 0) {
            throw new IOException(command.command() + " failed: " + output
                    + new String(process.getErrorStream().readAllBytes(), StandardCharsets.UTF_8));
        }
        return output;
    }
}
