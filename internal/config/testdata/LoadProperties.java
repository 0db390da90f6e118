import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.StringReader;
import java.nio.charset.StandardCharsets;
import java.util.HexFormat;
import java.util.Properties;

/** Takes a properties file on each line, in hexadecimal, and prints its entries in order, or "refused". */
public class LoadProperties {
    public static void main(String[] arguments) throws Exception {
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.US_ASCII));
        for (String line = input.readLine(); line != null; line = input.readLine()) {
            System.out.println(load(new String(HexFormat.of().parseHex(line), StandardCharsets.UTF_8)));
        }
    }

    private static String load(String text) throws Exception {
        StringBuilder entries = new StringBuilder();
        Properties recorder = new Properties() {
            @Override
            public synchronized Object put(Object key, Object value) {
                return entries.append(hex((String) key)).append('=').append(hex((String) value)).append(';');
            }
        };
        try {
            recorder.load(new StringReader(text));
        } catch (IllegalArgumentException malformed) {
            return "refused";
        }
        return entries.toString();
    }

    /** Half a surrogate pair becomes the replacement character, as in Go. */
    private static String hex(String text) {
        return HexFormat.of().formatHex(text.replaceAll("\\p{Cs}", "\ufffd").getBytes(StandardCharsets.UTF_8));
    }
}
