package rocketmq

import "testing"

func TestASignatureCoversEveryFieldAndTheBody(t *testing.T) {
	// These are from openssl, for the key "secret" and the texts "shoptordersbody" and "shopordersbody".
	const withToken, withoutToken = "ETePlifWUS7MZbvwA2S4Ck3RFsQ=", "+DPP/+wR5J4ncgo3DJHgwGeVbp4="
	signed := func(signature, body string, more ...Field) *Frame {
		fields := []Field{{[]byte("topic"), []byte("orders")}, {[]byte("Signature"), []byte(signature)}, {[]byte("AccessKey"), []byte("shop")}}
		return &Frame{Fields: append(fields, more...), Body: []byte(body)}
	}
	token := Field{[]byte("SecurityToken"), []byte("t")}
	for name, each := range map[string]struct {
		frame *Frame
		valid bool
	}{
		"plain":                   {signed(withoutToken, "body"), true},
		"Java's token":            {signed(withToken, "body", token), true},
		"Go's token":              {signed(withoutToken, "body", token), true},
		"a field twice":           {signed(withoutToken, "body", Field{[]byte("topic"), []byte("orders")}), true},
		"a field with two values": {signed(withoutToken, "body", Field{[]byte("topic"), []byte("payroll")}), false},
		"another field":           {signed(withoutToken, "body", Field{[]byte("queueId"), []byte("1")}), false},
		"another body":            {signed(withoutToken, "BODY"), false},
		"no signature":            {signed("", "body"), false},
	} {
		if each.frame.IsSignedWith("secret") != each.valid || each.frame.IsSignedWith("guess") {
			t.Errorf("%s: want valid: %t", name, each.valid)
		}
	}
}
