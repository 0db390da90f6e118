package amqp

import (
	"cmp"
	"errors"
	"slices"
)

// Mechanism is one side of a SASL mechanism.
type Mechanism struct {
	Name Symbol
	// Start begins one authentication.
	Start func() Exchange
	// Declines, if a client sets it, passes the mechanism over for some offers of a server.
	Declines func(offered []Symbol) bool
	// Refused, if a client sets it, is called when the server refuses the credentials.
	Refused func()
}

// Exchange takes the peer's data and returns this side's next step; an error fails the authentication.
// It runs within Conn.Input.
//
// A server's is called with the initial response, nil if there is none, and then with each response. A
// client's is called with nil for the initial response, then with each challenge, and with the data of a
// successful outcome unless it is Done by then.
type Exchange func(data []byte) (Step, error)

// Step is one move in an authentication.
type Step struct {
	Data     []byte   // a challenge or response; from a server that is Done, the outcome's additional data
	Done     bool     // this side is satisfied
	Identity string   // from a server that is Done: whom it authenticated
	Code     SASLCode // from a server, with an error: what the client is told, if not SASLAuth
}

// Anonymous returns the ANONYMOUS mechanism, for either side. Its identity is empty.
func Anonymous() Mechanism {
	return oneStep("ANONYMOUS", nil)
}

// External returns a client's side of the EXTERNAL mechanism, which logs in by the TLS certificate.
func External() Mechanism {
	return oneStep("EXTERNAL", nil)
}

// PlainClient returns a client's side of the PLAIN mechanism.
func PlainClient(user, password string) Mechanism {
	return oneStep("PLAIN", []byte("\x00"+user+"\x00"+password))
}

func oneStep(name Symbol, data []byte) Mechanism {
	exchange := func([]byte) (Step, error) { return Step{Data: data, Done: true}, nil }
	return Mechanism{Name: name, Start: func() Exchange { return exchange }}
}

// negotiation is the state of SASL on one connection.
type negotiation struct {
	mechanism Symbol
	identity  string
	exchange  Exchange // nil until a mechanism is chosen, and again after the outcome
	refused   func()   // the chosen mechanism's Refused
	steps     int
	done      bool
}

func (n *negotiation) step(data []byte) (Step, error) {
	n.steps++
	if n.steps > MaxSASLSteps {
		return Step{}, errors.New("too many steps")
	}
	step, err := n.exchange(data)
	n.done = step.Done
	return step, err
}

func (c *Conn) mechanismNames() []Symbol {
	names := make([]Symbol, len(c.config.Mechanisms))
	for i, mechanism := range c.config.Mechanisms {
		names[i] = mechanism.Name
	}
	return names
}

// startMechanism starts the best of this side's mechanisms that is among names.
func (c *Conn) startMechanism(names ...Symbol) bool {
	for _, mechanism := range c.config.Mechanisms {
		if slices.Contains(names, mechanism.Name) && (mechanism.Declines == nil || !mechanism.Declines(names)) {
			c.sasl.mechanism, c.sasl.exchange, c.sasl.refused = mechanism.Name, mechanism.Start(), mechanism.Refused
			return true
		}
	}
	return false
}

func (c *Conn) sendSASL(p Performative) {
	frame, err := AppendFrame(nil, Frame{Body: p})
	if err != nil {
		c.fail(Errorf(ConditionInternalError, "encode SASL frame: %v", err))
		return
	}
	c.handshake = append(c.handshake, frame)
}

func (c *Conn) onSASL(p Performative) {
	handle := c.onServerSASL
	if c.server {
		handle = c.onClientSASL
	}
	if !handle(p) {
		c.fail(Errorf(ConditionIllegalState, "unexpected frame during authentication"))
	}
}

// onClientSASL handles a client's frame, and reports whether it came in its turn.
func (c *Conn) onClientSASL(p Performative) bool {
	started := c.sasl.exchange != nil
	if response, ok := p.(*SASLResponse); ok && started {
		c.challenge(response.Response)
		return true
	}
	choice, ok := p.(*SASLInit)
	if !ok || started {
		return false
	}
	if c.startMechanism(choice.Mechanism) {
		c.challenge(choice.InitialResponse)
	} else {
		c.sendSASL(&SASLOutcome{Code: SASLAuth})
		c.fail(Errorf(ConditionUnauthorizedAccess, "SASL mechanism %.40q is not offered", choice.Mechanism))
	}
	return true
}

func (c *Conn) challenge(response []byte) {
	step, err := c.sasl.step(response)
	switch {
	case err != nil:
		c.sendSASL(&SASLOutcome{Code: cmp.Or(step.Code, SASLAuth)})
		c.failAuthentication(err)
	case step.Done:
		c.sasl.identity, c.sasl.exchange, c.phase = step.Identity, nil, expectSecondHeader
		c.sendSASL(&SASLOutcome{Code: SASLOK, AdditionalData: step.Data})
	default:
		c.sendSASL(&SASLChallenge{Challenge: step.Data})
	}
}

// onServerSASL handles a server's frame, and reports whether it came in its turn.
func (c *Conn) onServerSASL(p Performative) bool {
	if c.sasl.exchange == nil {
		offer, ok := p.(*SASLMechanisms)
		if ok {
			c.chooseMechanism(offer.Mechanisms)
		}
		return ok
	}
	switch p := p.(type) {
	case *SASLChallenge:
		if step, err := c.sasl.step(p.Challenge); err != nil {
			c.failAuthentication(err)
		} else {
			c.sendSASL(&SASLResponse{Response: step.Data})
		}
	case *SASLOutcome:
		c.onOutcome(p)
	default:
		return false
	}
	return true
}

func (c *Conn) chooseMechanism(offered []Symbol) {
	if !c.startMechanism(offered...) {
		c.fail(Errorf(ConditionUnauthorizedAccess,
			"the server offers the SASL mechanisms %q, and this client has %q", offered, c.mechanismNames()))
		return
	}
	step, err := c.sasl.step(nil)
	if err != nil {
		c.failAuthentication(err)
		return
	}
	// Some servers answer a missing initial response with a challenge, even for ANONYMOUS.
	response := append([]byte{}, step.Data...)
	c.sendSASL(&SASLInit{Mechanism: c.sasl.mechanism, InitialResponse: response, Hostname: c.config.Hostname})
}

func (c *Conn) onOutcome(outcome *SASLOutcome) {
	if outcome.Code == SASLAuth {
		if c.sasl.refused != nil {
			c.sasl.refused()
		}
		c.failAuthentication(errors.New("the server refused the credentials"))
		return
	}
	if outcome.Code != SASLOK {
		c.fail(Errorf(ConditionInternalError, "the server could not authenticate: SASL code %d", outcome.Code))
		return
	}
	if !c.sasl.done {
		_, err := c.sasl.step(outcome.AdditionalData)
		if err == nil && !c.sasl.done {
			err = errors.New("the server ended the exchange early")
		}
		if err != nil {
			c.failAuthentication(err)
			return
		}
	}
	c.sasl.exchange, c.phase = nil, expectSecondHeader
	c.sendHeader()
}

func (c *Conn) failAuthentication(err error) {
	c.fail(Errorf(ConditionUnauthorizedAccess, "SASL %s authentication failed: %v", c.sasl.mechanism, err))
}
