package auth

import (
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"
)

// SCRAM over HTTP (RFC 7804) lets a request log in without its password. The client sends the request twice:
//
//	Authorization: SCRAM-SHA-256 data=FIRST           401, WWW-Authenticate: SCRAM-SHA-256 sid=ID, data=CHALLENGE
//	Authorization: SCRAM-SHA-256 sid=ID, data=PROOF   the answer, with Authentication-Info: sid=ID, data=SIGNATURE
//
// A challenge serves one request, so a recorded proof is of no use.

const (
	// maxChallenges bounds the challenges that await a proof. A further one displaces the oldest.
	maxChallenges = 4096
	challengeLife = 30 * time.Second
	// maxSCRAMDataSize bounds one message of the exchange.
	maxSCRAMDataSize = 1024
)

// scramParameters are those of any of the three headers.
type scramParameters struct {
	id   string
	data []byte // nil if it is missing or malformed
}

func parseSCRAMParameters(text string) (parsed scramParameters) {
	for parameter := range strings.SplitSeq(text, ",") {
		name, value, _ := strings.Cut(parameter, "=")
		value = strings.Trim(value, ` "`)
		switch strings.ToLower(strings.TrimSpace(name)) {
		case "sid":
			parsed.id = value
		case "data":
			data, err := base64.StdEncoding.DecodeString(value)
			if err == nil && len(data) <= maxSCRAMDataSize {
				parsed.data = data
			}
		}
	}
	return parsed
}

// parseSCRAMHeader reads a header that starts with a scheme, and reports whether that is SCRAM.
func parseSCRAMHeader(header string) (_ scramParameters, isSCRAM bool) {
	scheme, parameters, _ := strings.Cut(header, " ")
	if !strings.EqualFold(scheme, scramName) {
		return scramParameters{}, false
	}
	return parseSCRAMParameters(parameters), true
}

func (p scramParameters) String() string {
	if p.id == "" {
		return "data=" + encode(p.data)
	}
	return fmt.Sprintf("sid=%s, data=%s", p.id, encode(p.data))
}

var (
	errChallenged       = errors.New("answer the challenge to log in")
	errUnknownChallenge = errors.New("the login's challenge is used, too old or another broker's; try again")
)

// checkSCRAM takes either step of the exchange, and sets its header in the answer. The first gives errChallenged.
func (a *Authority) checkSCRAM(w http.ResponseWriter, r *http.Request, peer Peer, given scramParameters) (*account, error) {
	if given.id == "" {
		exchange := &scram{login: &login{Authority: a, peer: peer}}
		step, err := exchange.challenge(string(given.data))
		if err != nil {
			return nil, err
		}
		w.Header().Set("WWW-Authenticate", scramName+" "+scramParameters{a.challenges.add(exchange), step.Data}.String())
		return nil, errChallenged
	}
	exchange := a.challenges.take(given.id)
	if exchange == nil {
		return nil, errUnknownChallenge
	}
	exchange.ctx, exchange.peer = r.Context(), peer
	owner, signature, err := exchange.checkProof(string(given.data))
	if err == nil {
		w.Header().Set("Authentication-Info", scramParameters{given.id, signature}.String())
	}
	return owner, err
}

// challenges are the exchanges that await their second request.
type challenges struct {
	mutex sync.Mutex
	byID  map[string]challenge
	ids   []string // the latest maxChallenges, oldest first, taken or not
}

type challenge struct {
	exchange *scram
	until    time.Time
}

func (c *challenges) add(exchange *scram) (id string) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.byID == nil {
		c.byID = map[string]challenge{}
	}
	if len(c.ids) == maxChallenges {
		delete(c.byID, c.ids[0])
		c.ids = c.ids[1:]
	}
	id = rand.Text()
	c.ids = append(c.ids, id)
	c.byID[id] = challenge{exchange, time.Now().Add(challengeLife)}
	return id
}

func (c *challenges) take(id string) *scram {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	found := c.byID[id]
	delete(c.byID, id)
	if time.Now().After(found.until) {
		return nil
	}
	return found.exchange
}
