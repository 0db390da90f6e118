package harness

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// Issuer is a certificate authority that lasts for one test.
type Issuer struct {
	// File holds its own certificate, in PEM form.
	File string

	t           testing.TB
	certificate *x509.Certificate
	key         *ecdsa.PrivateKey
}

// NewIssuer makes an authority.
func NewIssuer(t testing.TB) *Issuer {
	t.Helper()
	i := &Issuer{t: t}
	i.certificate, i.key = i.sign(&x509.Certificate{
		Subject: pkix.Name{CommonName: "authority"}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	})
	i.File = i.write("CERTIFICATE", i.certificate.Raw)
	return i
}

// Issue returns the PEM files of a certificate with this common name, for a client or a server on loopback.
func (i *Issuer) Issue(name string) (certFile, keyFile string) {
	i.t.Helper()
	certificate, key := i.sign(&x509.Certificate{
		Subject: pkix.Name{CommonName: name}, DNSNames: []string{"localhost"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	})
	encoded, err := x509.MarshalPKCS8PrivateKey(key)
	Check(i.t, err)
	return i.write("CERTIFICATE", certificate.Raw), i.write("PRIVATE KEY", encoded)
}

// Client returns the settings of a client that trusts the authority, and has a certificate from it unless
// name is empty.
func (i *Issuer) Client(name string) *tls.Config {
	i.t.Helper()
	config := &tls.Config{RootCAs: x509.NewCertPool()}
	config.RootCAs.AddCert(i.certificate)
	if name != "" {
		pair, err := tls.LoadX509KeyPair(i.Issue(name))
		Check(i.t, err)
		config.Certificates = []tls.Certificate{pair}
	}
	return config
}

func (i *Issuer) sign(template *x509.Certificate) (*x509.Certificate, *ecdsa.PrivateKey) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	Check(i.t, err)
	parent, parentKey := i.certificate, i.key
	if parent == nil {
		parent, parentKey = template, key
	}
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(time.Hour)
	encoded, err := x509.CreateCertificate(rand.Reader, template, parent, &key.PublicKey, parentKey)
	Check(i.t, err)
	certificate, err := x509.ParseCertificate(encoded)
	Check(i.t, err)
	return certificate, key
}

func (i *Issuer) write(kind string, content []byte) string {
	path := filepath.Join(i.t.TempDir(), "file.pem")
	Check(i.t, os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: content}), 0o600))
	return path
}
