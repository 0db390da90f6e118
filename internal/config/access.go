package config

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"os"

	"github.com/towline-mq/towline/internal/auth"
)

// Rules returns who is let in. Without users that is everyone, which is safe only if the caller keeps the
// listeners on loopback or AllowAnonymous is set.
func (c *Config) Rules() auth.Rules {
	host, _ := os.Hostname()
	rules := auth.Rules{Hosts: append([]string{host, c.Name}, c.Listen.AllowedHosts...), Origins: c.Listen.AllowedOrigins}
	if listening, _, err := net.SplitHostPort(c.Listen.HTTP); err == nil {
		rules.Hosts = append(rules.Hosts, listening)
	}
	for _, user := range c.Users {
		var roles []auth.Grants
		for _, name := range user.Roles {
			roles = append(roles, c.Roles[name])
		}
		rules.Accounts = append(rules.Accounts, auth.Account{
			User: auth.NewUser(user.Name, roles...), Password: user.Password, SecretKey: user.SecretKey, CertificateName: user.CertificateName,
		})
	}
	// Beside users it takes both the switch and the role, so that a container's variable opens nothing.
	if role, defined := c.Roles[auth.AnonymousName]; defined && (c.AllowAnonymous || len(c.Users) == 0) {
		rules.Anonymous = auth.NewUser(auth.AnonymousName, role)
	} else if len(c.Users) == 0 {
		rules.Anonymous = auth.Everyone()
	}
	return rules
}

// LoadTLS reads the files of the [tls] table. It returns nil if there are none, and none are needed.
func (c *Config) LoadTLS() (*tls.Config, error) {
	files := c.TLS
	switch {
	case files == TLS{} && c.Listen.AMQPS == "" && c.Listen.HTTPS == "":
		return nil, nil
	case files.CertFile == "" || files.KeyFile == "":
		return nil, errors.New("listen.amqps and listen.https need a [tls] table with both cert_file and key_file")
	}
	pair, err := LoadKeyPair(files.CertFile, files.KeyFile)
	if err != nil {
		return nil, fmt.Errorf("tls: %w", err)
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12, Certificates: []tls.Certificate{pair}}
	config.SessionTicketsDisabled = true // a resumed session would outlive a reload of the authorities
	if files.ClientCAFile != "" {
		config.ClientAuth = tls.VerifyClientCertIfGiven
		config.ClientCAs, err = LoadAuthorities(files.ClientCAFile)
		if err != nil {
			return nil, fmt.Errorf("tls.client_ca_file: %w", err)
		}
	}
	return config, nil
}

// LoadKeyPair reads a certificate chain and its key from PEM files.
func LoadKeyPair(certFile, keyFile string) (tls.Certificate, error) {
	chain, err := ReadSecret(certFile)
	if err != nil {
		return tls.Certificate{}, err
	}
	key, err := ReadSecret(keyFile)
	if err != nil {
		return tls.Certificate{}, err
	}
	pair, err := tls.X509KeyPair([]byte(chain), []byte(key))
	if err != nil {
		return pair, fmt.Errorf("%s and %s are not a certificate and its unencrypted key, in PEM form: %w", certFile, keyFile, err)
	}
	return pair, nil
}

// LoadAuthorities reads the certificates to trust from a PEM file.
func LoadAuthorities(path string) (*x509.CertPool, error) {
	content, err := ReadSecret(path)
	if err != nil {
		return nil, err
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM([]byte(content)) {
		return nil, fmt.Errorf("%s holds no certificate in PEM form", path)
	}
	return pool, nil
}
