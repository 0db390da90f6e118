package auth

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"sync"

	"github.com/towline-mq/towline/internal/amqp"
)

// SCRAMTransport keeps passwords off the network. A request with Basic credentials and without TLS logs in
// by SCRAM in their place. Its body must have GetBody, since it is sent again after a 401, which a broker
// gives before it carries anything out.
type SCRAMTransport struct {
	*http.Transport
	// IsPrivate says where Basic may go after all, to a server that has no SCRAM.
	IsPrivate func(*url.URL) bool

	mutex       sync.Mutex
	credentials map[[2]string]*amqp.Credentials // by user name and password
}

// ErrBasicOnly is the error of a request whose password would have crossed the network in clear.
var ErrBasicOnly = errors.New("the server takes a password only in clear, so it was not sent; use an https URL")

// RoundTrip implements http.RoundTripper.
func (t *SCRAMTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	name, password, given := request.BasicAuth()
	if !given || request.URL.Scheme != "http" {
		return t.Transport.RoundTrip(request)
	}
	if request.Body != nil {
		defer request.Body.Close()
	}
	credentials := t.credentialsFor(name, password)
	var response *http.Response
	err := credentials.InEitherForm(func() (err error) {
		if response != nil {
			_ = response.Body.Close()
		}
		response, err = t.logIn(request, credentials.SCRAM())
		return err
	})
	if errors.Is(err, errCredentials) {
		return response, nil // its body has the broker's reason
	}
	return response, err
}

func (t *SCRAMTransport) credentialsFor(name, password string) *amqp.Credentials {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if t.credentials == nil {
		t.credentials = map[[2]string]*amqp.Credentials{}
	}
	key := [2]string{name, password}
	if t.credentials[key] == nil {
		t.credentials[key] = amqp.NewCredentials(name, password)
	}
	return t.credentials[key]
}

// logIn makes one exchange. The only error that comes with a response is errCredentials.
func (t *SCRAMTransport) logIn(request *http.Request, mechanism amqp.Mechanism) (*http.Response, error) {
	exchange := mechanism.Start()
	first, err := exchange(nil)
	if err != nil {
		return nil, err
	}
	response, err := t.sendWith(request, scramName+" "+scramParameters{data: first.Data}.String())
	if err != nil || response.StatusCode != http.StatusUnauthorized {
		return response, err // a broker without users ignores credentials
	}
	_ = response.Body.Close()
	challenge, isSCRAM := parseSCRAMHeader(response.Header.Get("WWW-Authenticate"))
	switch {
	case isSCRAM:
		return t.prove(request, mechanism, exchange, challenge)
	case t.IsPrivate(request.URL):
		return t.sendWith(request, request.Header.Get("Authorization"))
	default:
		return nil, ErrBasicOnly
	}
}

func (t *SCRAMTransport) prove(request *http.Request, mechanism amqp.Mechanism, exchange amqp.Exchange, challenge scramParameters) (*http.Response, error) {
	proof, err := exchange(challenge.data)
	if err != nil {
		return nil, fmt.Errorf("cannot log in: %w", err)
	}
	response, err := t.sendWith(request, scramName+" "+scramParameters{challenge.id, proof.Data}.String())
	switch {
	case err != nil:
		return nil, err
	case response.StatusCode == http.StatusUnauthorized:
		mechanism.Refused()
		return response, errCredentials
	case response.StatusCode >= http.StatusBadRequest:
		return response, nil // it may be a proxy's, which cannot sign
	}
	signature := parseSCRAMParameters(response.Header.Get("Authentication-Info"))
	if _, err := exchange(signature.data); err != nil {
		_ = response.Body.Close()
		return nil, err
	}
	return response, nil
}

// sendWith sends a copy of the request, with another Authorization header.
func (t *SCRAMTransport) sendWith(request *http.Request, authorization string) (_ *http.Response, err error) {
	again := request.Clone(request.Context())
	again.Header.Set("Authorization", authorization)
	if request.GetBody != nil {
		again.Body, err = request.GetBody()
		if err != nil {
			return nil, err
		}
	}
	return t.Transport.RoundTrip(again)
}
