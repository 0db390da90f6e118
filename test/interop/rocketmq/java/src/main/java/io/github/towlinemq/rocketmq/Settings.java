package io.github.towlinemq.rocketmq;

import com.alibaba.fastjson.JSONObject;
import org.apache.rocketmq.acl.common.AclClientRPCHook;
import org.apache.rocketmq.acl.common.SessionCredentials;
import org.apache.rocketmq.client.ClientConfig;
import org.apache.rocketmq.remoting.RPCHook;

/** How an actor differs from the client's defaults. */
record Settings(JSONObject values) {
    String text(String name) {
        return values.getString(name);
    }

    boolean has(String name) {
        return values.containsKey(name);
    }

    RPCHook signer() {
        return has("key") ? new AclClientRPCHook(new SessionCredentials(text("key"), text("secret"))) : null;
    }

    void applyTo(ClientConfig client) {
        client.setNamesrvAddr(text("server"));
        if (has("routePollMillis")) {
            client.setPollNameServerInterval(values.getIntValue("routePollMillis"));
        }
        if (has("instance")) {
            client.setInstanceName(text("instance"));
        }
    }
}
