package security

import (
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"testing"

	"github.com/Azure/go-amqp"

	"github.com/towline-mq/towline/client"
	. "github.com/towline-mq/towline/test/harness"
)

// wiretap is a proxy that records what clients send.
type wiretap struct {
	address string
	mutex   sync.Mutex
	heard   strings.Builder
	sockets []net.Conn
}

func tap(t *testing.T, target string) *wiretap {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Check(t, err)
	w := &wiretap{address: listener.Addr().String()}
	t.Cleanup(func() {
		_ = listener.Close()
		w.hangUp()
	})
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			go w.carry(near, target)
		}
	}()
	return w
}

func (w *wiretap) carry(near net.Conn, target string) {
	defer near.Close()
	far, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	w.mutex.Lock()
	w.sockets = append(w.sockets, near)
	w.mutex.Unlock()
	go func() {
		defer far.Close()
		_, _ = io.Copy(far, io.TeeReader(near, w))
	}()
	_, _ = io.Copy(near, far)
}

func (w *wiretap) Write(data []byte) (int, error) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	return w.heard.Write(data)
}

func (w *wiretap) hangUp() {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	for _, socket := range w.sockets {
		_ = socket.Close()
	}
}

// expectWithoutPassword checks that the tap has heard a word, and never the password of root, even as Basic sends it.
func (w *wiretap) expectWithoutPassword(t *testing.T, word string) {
	t.Helper()
	w.mutex.Lock()
	defer w.mutex.Unlock()
	heard := w.heard.String()
	Equal(t, "whether "+word+" crossed the wire", strings.Contains(heard, word), true)
	basic := base64.StdEncoding.EncodeToString([]byte("root:sesame-"))
	Equal(t, "whether the password crossed the wire", strings.Contains(heard, "sesame") || strings.Contains(heard, basic), false)
}

func succeeds(t *testing.T, arguments ...string) string {
	t.Helper()
	output, ok := run(Command(t, arguments...), "")
	if !ok {
		t.Fatalf("towline %s failed: %s", arguments[0], output)
	}
	return output
}

func routeTo(address, name, passwordFile string) string {
	return fmt.Sprintf("[[routing.targets]]\nurl = %q\nuser = %q\npassword_file = '%s'\n", address, name, passwordFile)
}

func TestTheCommandLineDoesNotSendThePassword(t *testing.T) {
	t.Parallel()
	s := start(t, root())
	wire := tap(t, s.Address)
	flags := []string{"-u", wire.address, "--user", "root", "--password-file", writeFile(t, passwordOf("root")+"\n")}
	succeeds(t, append([]string{"send", "work", "hello"}, flags...)...)
	Mentions(t, succeeds(t, append([]string{"receive", "work", "--count", "1"}, flags...)...), "hello")
	succeeds(t, "bench", "--count", "10", "--producers", "3", "-u", "amqp://root:"+passwordOf("root")+"@"+wire.address)
	wire.expectWithoutPassword(t, "hello")
	s.AwaitLog("user=root mechanism=SCRAM-SHA-256", 6)
}

func TestTheGoClientSendsNoPasswordEvenWhenItIsRefusedOrFailsOver(t *testing.T) {
	t.Parallel()
	s := start(t, root())
	first, spare := tap(t, s.Address), tap(t, s.Address)
	addresses := first.address + "," + spare.address
	denied(t, second(client.Dial(Context(t), addresses, &client.Options{User: "root", Password: "sesame-wrong"})), "SCRAM-SHA-256")

	options := login("root")
	connection, err := client.Dial(Context(t), addresses, &options)
	Check(t, err)
	sender, err := connection.NewSender(Context(t), "work")
	Check(t, err)
	Check(t, sender.Send(Context(t), &client.Message{Body: "before"}))
	first.hangUp()
	Check(t, sender.Send(Context(t), &client.Message{Body: "after"}))
	Check(t, connection.Close(Context(t)))
	first.expectWithoutPassword(t, "before")
	spare.expectWithoutPassword(t, "after")
}

func TestARouteDoesNotSendThePassword(t *testing.T) {
	t.Parallel()
	for name, users := range map[string]string{"a hub with users": user("root", `route = "#"`, `consume = "#"`), "a hub without": ""} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			hub := start(t, "[[queue]]\nname = 'work'", users)
			wire := tap(t, hub.Address)
			edge := start(t, routeTo(wire.address, "root", writeFile(t, passwordOf("root"))))
			sender, receiver := edge.Connect().Sender("work"), hub.as("root").Receiver("work")
			sender.Send(Small.Message("before"))
			receiver.Consume("before")
			wire.hangUp()
			sender.Send(Small.Message("after"))
			receiver.Consume("after")
			wire.expectWithoutPassword(t, "after")
		})
	}
}

// Two spellings of one password. SASLprep turns the second into the first.
const (
	composedPassword   = "sesame caf\u00e9"
	decomposedPassword = "sesame\u00a0cafe\u0301"
)

func cafeWith(hash string) string {
	return fmt.Sprintf("[[user]]\nname = 'zoë'\npassword_hash = %q\nroles = 'all'\n", strings.TrimSpace(hash)) +
		role("all", `send = "#"`, `consume = "#"`, `create = "#"`, `route = "#"`, `manage = "#"`)
}

// logInEveryWay uses PLAIN, Basic, and SCRAM from each of Towline's own clients.
func logInEveryWay(t *testing.T, s *site, password string) {
	t.Helper()
	Connect(t, s.Address, &amqp.ConnOptions{SASLType: amqp.SASLTypePlain("zoë", password)}).Sync()
	request, err := http.NewRequestWithContext(Context(t), http.MethodGet, s.url("http")+"/api/v1/status", nil)
	Check(t, err)
	request.SetBasicAuth("zoë", password)
	response, err := http.DefaultClient.Do(request)
	Check(t, err)
	Check(t, response.Body.Close())
	Equal(t, "the status after Basic", response.StatusCode, http.StatusOK)

	Check(t, second(s.dial("ws", client.Options{User: "zoë", Password: password})))
	succeeds(t, "bench", "--count", "1", "-u", "amqp://"+url.UserPassword("zoë", password).String()+"@"+s.Address)
	start(t, routeTo(s.Address, "zoë", writeFile(t, password))).awaitLog("a route is up")
}

func TestAPasswordLogsInHoweverItsCharactersAreComposed(t *testing.T) {
	t.Parallel()
	command := Command(t, "user", "--hash-only")
	command.Stdin = strings.NewReader(decomposedPassword)
	hash, err := command.Output()
	Check(t, err)
	s := start(t, cafeWith(string(hash)))
	logInEveryWay(t, s, composedPassword)
	logInEveryWay(t, s, decomposedPassword)
	Equal(t, "whether a login failed", strings.Contains(s.Log(), "a login failed"), false)
	denied(t, second(s.dial("amqp", client.Options{User: "zoë", Password: "sesame cafe"})))
}

func TestAHashOfAPasswordThatWasNotNormalisedLogsIn(t *testing.T) {
	t.Parallel()
	for name, password := range map[string]string{"changed": decomposedPassword, "prohibited": decomposedPassword + "😀"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			logInEveryWay(t, start(t, cafeWith(hashOf(password))), password)
		})
	}
}

func TestAPasswordFileIsDecodedOrItsFaultIsNamed(t *testing.T) {
	t.Parallel()
	s := start(t, root())
	var wide strings.Builder
	for _, character := range passwordOf("root") + "\r\n" {
		wide.WriteString(string(character) + "\x00")
	}
	for content, want := range map[string]string{
		"\xff\xfe" + wide.String():     "",
		wide.String():                  "with a byte order mark",
		passwordOf("root") + " \r\n":   "ends with a space",
		passwordOf("root") + "\n   \n": "more than one line",
	} {
		output, ok := run(Command(t, "send", "work", "x", "-u", s.Address, "--user", "root", "--password-file", writeFile(t, content)), "")
		Equal(t, "success", ok, want == "")
		Mentions(t, output, want)
		keepsSecrets(t, output)

		output, _ = run(Command(t, "user", "--hash-only"), content)
		Mentions(t, output, strings.Replace(want, "more than one", "must be one", 1))
	}
	hash, _ := run(Command(t, "user", "--hash-only"), "\xff\xfe"+wide.String())
	Check(t, second(start(t, cafeWith(hash)).dial("amqp", client.Options{User: "zoë", Password: passwordOf("root")})))
}
