package io.github.towlinemq.jms;

import java.net.URI;
import java.net.URISyntaxException;
import java.net.URLDecoder;
import java.nio.charset.StandardCharsets;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.StringJoiner;
import org.apache.qpid.jms.util.PropertyUtil;
import org.apache.qpid.jms.util.URISupport;

/**
 * Qpid JMS reads {@code jms.} options only after the brackets of a failover URL. One inside them makes every
 * connection attempt fail, silently and for ever, so the ordering options are moved out.
 */
final class FailoverUrl {
    private static final List<String> ORDERING_OPTIONS = List.of("jms.orderingGroup", "jms.generateOrderingGroups");

    private FailoverUrl() {
    }

    /** Returns the URL with its servers' ordering options after the brackets. Other URLs come back unchanged. */
    static String hoistOrderingOptions(String url) {
        if (url == null || ORDERING_OPTIONS.stream().noneMatch(url::contains)) {
            return url;
        }
        try {
            URI uri = new URI(url);
            if (!URISupport.isCompositeURI(uri)) {
                return url;
            }
            URISupport.CompositeData failover = URISupport.parseComposite(uri);
            Map<String, String> options = new LinkedHashMap<>(failover.getParameters());
            StringJoiner servers = new StringJoiner(",", failover.getScheme() + ":(", ")");
            for (URI server : failover.getComponents()) {
                servers.add(moveOptions(server, options).toString());
            }
            return PropertyUtil.replaceQuery(new URI(servers.toString()), options).toString();
        } catch (URISyntaxException malformed) {
            throw new IllegalArgumentException("invalid connection URL: " + malformed.getReason(), malformed);
        }
    }

    private static URI moveOptions(URI server, Map<String, String> outer) throws URISyntaxException {
        if (server.getRawQuery() == null) {
            return server;
        }
        StringJoiner kept = new StringJoiner("&");
        for (String option : server.getRawQuery().split("&")) {
            String[] pair = option.split("=", 2);
            if (pair.length < 2 || !ORDERING_OPTIONS.contains(pair[0])) {
                kept.add(option);
                continue;
            }
            String value = URLDecoder.decode(pair[1], StandardCharsets.UTF_8);
            String earlier = outer.put(pair[0], value);
            if (earlier != null && !earlier.equals(value)) {
                throw new IllegalArgumentException(pair[0] + " is given as both " + earlier + " and " + value);
            }
        }
        return PropertyUtil.replaceQuery(server, kept.toString());
    }
}
