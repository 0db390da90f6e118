package io.github.towlinemq.suite;

import java.nio.charset.StandardCharsets;
import java.util.HexFormat;
import java.util.UUID;
import javax.transaction.xa.Xid;

/** The id of an XA branch. */
record Branch(String global) implements Xid {
    private static final int FORMAT = 7;

    static Branch fresh() {
        return new Branch(UUID.randomUUID().toString());
    }

    static Branch of(Xid recovered) {
        return new Branch(new String(recovered.getGlobalTransactionId(), StandardCharsets.ISO_8859_1));
    }

    /** Returns what the operator's commands call it. */
    String name() {
        HexFormat hex = HexFormat.of();
        return FORMAT + ":" + hex.formatHex(getGlobalTransactionId()) + ":" + hex.formatHex(getBranchQualifier());
    }

    @Override
    public int getFormatId() {
        return FORMAT;
    }

    @Override
    public byte[] getGlobalTransactionId() {
        return global.getBytes(StandardCharsets.ISO_8859_1);
    }

    @Override
    public byte[] getBranchQualifier() {
        return new byte[] {0, -1};
    }
}
