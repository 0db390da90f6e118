package io.github.towlinemq.interop;

import jakarta.jms.JMSContext;
import jakarta.jms.JMSSecurityRuntimeException;
import jakarta.jms.Queue;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStream;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.GeneralSecurityException;
import java.security.KeyFactory;
import java.security.KeyStore;
import java.security.PrivateKey;
import java.security.cert.Certificate;
import java.security.cert.CertificateFactory;
import java.security.spec.PKCS8EncodedKeySpec;
import java.util.Arrays;
import java.util.Base64;
import java.util.Random;
import javax.net.ssl.KeyManagerFactory;
import javax.net.ssl.SSLContext;
import javax.net.ssl.TrustManagerFactory;
import org.apache.qpid.jms.JmsConnectionFactory;

/** Logs in with Qpid JMS. The suite's security_test.go describes the arguments and lines. */
public final class Login {
    private static final int BODY_SIZE = 2 << 20;

    private Login() {
    }

    /** Runs each line of input on a connection of its own, and prints how it went. */
    public static void main(String[] arguments) throws IOException, GeneralSecurityException {
        SSLContext tls = tls(Path.of(arguments[0]), Path.of(arguments[1]), Path.of(arguments[2]));
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        PrintStream output = new PrintStream(System.out, true, StandardCharsets.UTF_8);
        for (String line = input.readLine(); line != null; line = input.readLine()) {
            String[] fields = line.split(" ");
            JmsConnectionFactory factory = new JmsConnectionFactory(fields[0]);
            factory.setSslContext(tls);
            try (JMSContext context = factory.createContext()) {
                context.setClientID("login");
                output.println(act(context, fields[1], fields[2]));
            } catch (JMSSecurityRuntimeException refusal) {
                output.println("refused: " + refusal.getMessage());
            }
        }
    }

    private static String act(JMSContext context, String action, String name) {
        switch (action) {
            case "subscribe" -> context.createDurableConsumer(context.createTopic(name), name).close();
            case "unsubscribe" -> context.unsubscribe(name);
            default -> {
                return echoes(context, context.createQueue(name)) ? "done" : "damaged";
            }
        }
        return "done";
    }

    private static boolean echoes(JMSContext context, Queue queue) {
        byte[] body = new byte[BODY_SIZE];
        new Random(1).nextBytes(body);
        context.createProducer().send(queue, body);
        return Arrays.equals(body, context.createConsumer(queue).receiveBody(byte[].class));
    }

    private static SSLContext tls(Path authority, Path certificate, Path key)
            throws IOException, GeneralSecurityException {
        byte[] encoded = Base64.getMimeDecoder().decode(Files.readString(key).replaceAll("-----.*-----", ""));
        PrivateKey privateKey = KeyFactory.getInstance("EC").generatePrivate(new PKCS8EncodedKeySpec(encoded));
        KeyStore store = KeyStore.getInstance("JKS");
        store.load(null, null);
        store.setCertificateEntry("authority", read(authority));
        store.setKeyEntry("client", privateKey, new char[0], new Certificate[] {read(certificate)});
        KeyManagerFactory keys = KeyManagerFactory.getInstance(KeyManagerFactory.getDefaultAlgorithm());
        keys.init(store, new char[0]);
        TrustManagerFactory trust = TrustManagerFactory.getInstance(TrustManagerFactory.getDefaultAlgorithm());
        trust.init(store);
        SSLContext context = SSLContext.getInstance("TLS");
        context.init(keys.getKeyManagers(), trust.getTrustManagers(), null);
        return context;
    }

    private static Certificate read(Path file) throws IOException, GeneralSecurityException {
        try (InputStream content = Files.newInputStream(file)) {
            return CertificateFactory.getInstance("X.509").generateCertificate(content);
        }
    }
}
