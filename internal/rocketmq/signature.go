package rocketmq

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha1"
	"encoding/base64"
	"slices"
)

// The fields of a signed request.
const (
	AccessKeyField = "AccessKey"
	SignatureField = "Signature"
	tokenField     = "SecurityToken"
)

// IsSignedWith reports whether the request's signature is that of a secret key. It sorts the frame's fields.
func (f *Frame) IsSignedWith(secretKey string) bool {
	given := f.Field(SignatureField)
	if hmac.Equal(given, f.sign(secretKey, SignatureField)) {
		return true
	}
	// The Go client sends a token without signing it.
	return f.Field(tokenField) != nil && hmac.Equal(given, f.sign(secretKey, tokenField))
}

// sign covers the values of the fields in the order of their names, and then the body. It leaves out the signature and one more field.
func (f *Frame) sign(secretKey, unsigned string) []byte {
	slices.SortStableFunc(f.Fields, func(a, b Field) int { return bytes.Compare(a.Name, b.Name) })
	mac := hmac.New(sha1.New, []byte(secretKey))
	var last Field
	for _, each := range f.Fields {
		// A binary header of Java's has some fields twice, and its signature once.
		repeats := bytes.Equal(each.Name, last.Name) && bytes.Equal(each.Value, last.Value)
		if name := string(each.Name); !repeats && name != SignatureField && name != unsigned {
			mac.Write(each.Value)
		}
		last = each
	}
	mac.Write(f.Body)
	return base64.StdEncoding.AppendEncode(nil, mac.Sum(nil))
}
