package auth

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// echoUser answers with the user's name and the request's body.
func echoUser(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	_, _ = fmt.Fprintf(w, "%s: %s", UserOf(r.Context()).Name(), body)
}

// post returns the answer, and the Authorization headers that reached the handler.
func post(t *testing.T, handler http.Handler, password string, private bool) (answer string, heard []string, err error) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		heard = append(heard, r.Header.Get("Authorization"))
		handler.ServeHTTP(w, r)
	}))
	defer server.Close()
	client := &http.Client{Transport: &SCRAMTransport{Transport: new(http.Transport), IsPrivate: func(*url.URL) bool { return private }}}
	defer client.CloseIdleConnections()
	request, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, server.URL, strings.NewReader("purge"))
	request.SetBasicAuth("user", password)
	response, err := client.Do(request)
	if err != nil {
		return "", heard, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return fmt.Sprint(response.StatusCode, " ", strings.TrimSpace(string(body))), heard, err
}

func isBasic(header string) bool { return strings.HasPrefix(header, "Basic") }

func TestARequestLogsInWithoutItsPassword(t *testing.T) {
	const typed = "cafe\u0301"
	logger := slog.New(slog.DiscardHandler)
	asTyped, _ := derive(typed, []byte("saltsalt"), minIterations)
	for name, test := range map[string]struct {
		authority      *Authority
		password, want string
		requests       int
	}{
		"right":          {pencil(t), "pencil", "200 user: purge", 2},
		"wrong":          {pencil(t), "crayon", `401 {"error":"wrong user name or password"}`, 2},
		"not normalised": {NewAuthority(Rules{Accounts: []Account{{User: NewUser("user"), Password: asTyped}}}, logger), typed, "200 user: purge", 4},
		"no users":       {NewAuthority(Rules{Anonymous: Everyone()}, logger), "pencil", "200 anonymous: purge", 1},
	} {
		answer, heard, err := post(t, test.authority.Protect(http.HandlerFunc(echoUser)), test.password, true)
		if answer != test.want || err != nil || len(heard) != test.requests || slices.ContainsFunc(heard, isBasic) {
			t.Errorf("%s: got %q (%v) after %q", name, answer, err, heard)
		}
	}
}

func TestBasicGoesOnlyWhereItIsPrivate(t *testing.T) {
	basicOnly := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, _, given := r.BasicAuth(); !given {
			askForLogin(w)
			w.WriteHeader(http.StatusUnauthorized)
		}
		echoUser(w, r)
	})
	if answer, _, err := post(t, basicOnly, "pencil", true); answer != "200 : purge" || err != nil {
		t.Errorf("in private: got %q, %v", answer, err)
	}
	if _, heard, err := post(t, basicOnly, "pencil", false); !errors.Is(err, ErrBasicOnly) || slices.ContainsFunc(heard, isBasic) {
		t.Errorf("in public: got %v after %q", err, heard)
	}
}

func TestAnAnswerWithoutTheServersSignatureIsRefused(t *testing.T) {
	unsigned := pencil(t).Protect(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.Header().Del("Authentication-Info") }))
	if _, _, err := post(t, unsigned, "pencil", true); err == nil || !strings.Contains(err.Error(), "did not prove") {
		t.Errorf("got %v", err)
	}
}

func statusWith(handler http.Handler, authorization string) int {
	request, answer := httptest.NewRequest(http.MethodGet, "/", nil), httptest.NewRecorder()
	request.Header.Set("Authorization", authorization)
	handler.ServeHTTP(answer, request)
	return answer.Code
}

func TestAProofServesOneRequest(t *testing.T) {
	handler := pencil(t).Protect(http.HandlerFunc(echoUser))
	answer, heard, err := post(t, handler, "pencil", false)
	if answer != "200 user: purge" || err != nil {
		t.Fatal(answer, err)
	}
	if status := statusWith(handler, heard[1]); status != http.StatusUnauthorized {
		t.Errorf("the same proof again gives %d", status)
	}
}

func TestChallengesAreBoundedInNumberAndAge(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var table challenges
		var ids []string
		for range maxChallenges + 1 {
			ids = append(ids, table.add(new(scram)))
		}
		if len(table.byID) != maxChallenges || table.take(ids[0]) != nil || table.take(ids[1]) == nil {
			t.Errorf("the oldest challenge did not give way: %d are kept", len(table.byID))
		}
		time.Sleep(challengeLife + 1)
		if table.take(ids[2]) != nil {
			t.Error("a challenge outlived its time")
		}
	})
}

func FuzzNoSingleSCRAMHeaderLogsIn(f *testing.F) {
	for _, seed := range []string{"", "data=" + encode([]byte("n,,n=user,r=x")), `realm="a", SID="x", data="eA=="`, "sid=,data=,="} {
		f.Add(seed)
	}
	handler := pencil(f).Protect(http.HandlerFunc(echoUser))
	f.Fuzz(func(t *testing.T, parameters string) {
		if status := statusWith(handler, scramName+" "+parameters); status != http.StatusUnauthorized {
			t.Errorf("got %d", status)
		}
	})
}
