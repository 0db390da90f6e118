// Package operating tests the operator's API and command line on the real binary.
package operating

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/Azure/go-amqp"

	. "github.com/towline-mq/towline/test/harness"
)

func TestMain(m *testing.M) { os.Exit(Main(m)) }

// desk is a broker, and an operator who uses it.
type desk struct {
	*Broker
	t              *testing.T
	user, password string
}

func start(t *testing.T, config string) desk {
	t.Parallel()
	return desk{Broker: Start(t, config), t: t}
}

func policy(keys ...string) string {
	return "[[policy]]\nmatch = '#'\n" + strings.Join(keys, "\n") + "\n"
}

// silentTarget returns an address that takes connections and never answers.
func silentTarget(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Check(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return listener.Addr().String()
}

func (d desk) send(address string, messages ...*amqp.Message) {
	d.t.Helper()
	peer := d.Connect()
	peer.Sender(address).Send(messages...)
	peer.Close()
}

// numbered returns messages labelled m1, m2 and so on, whose property n is their number.
func numbered(count int, options ...Option) (messages []*amqp.Message) {
	for index, label := range Labels("m", count) {
		messages = append(messages, Size(200).Message(label, append(options, Property("n", int32(index+1)))...))
	}
	return messages
}

// object is a JSON object.
type object map[string]any

// at follows a path such as items.0.name, and returns nil where it ends.
func (o object) at(path string) any {
	var value any = map[string]any(o)
	for step := range strings.SplitSeq(path, ".") {
		var index int
		if list, is := value.([]any); !is {
			fields, _ := value.(map[string]any)
			value = fields[step]
		} else if _, err := fmt.Sscan(step, &index); err == nil && index < len(list) {
			value = list[index]
		} else {
			return nil
		}
	}
	return value
}

// text returns the values at some paths, with spaces between them.
func (o object) text(paths ...string) string {
	var values []string
	for _, path := range paths {
		values = append(values, fmt.Sprint(o.at(path)))
	}
	return strings.Join(values, " ")
}

// each returns text for each element of a list.
func (o object) each(list string, paths ...string) (texts []string) {
	items, _ := o.at(list).([]any)
	for _, item := range items {
		fields, _ := item.(map[string]any)
		texts = append(texts, object(fields).text(paths...))
	}
	return texts
}

func parse(t *testing.T, text string) (parsed object) {
	t.Helper()
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	if err := decoder.Decode(&parsed); err != nil || strings.Contains(text, `":null`) {
		t.Fatalf("want a JSON object without nulls, and got (%v): %.500s", err, text)
	}
	return parsed
}

// try makes a request such as "GET queues", whose path follows /api/v1/.
func (d desk) try(request, body string) (*http.Response, string, error) {
	method, path, _ := strings.Cut(request, " ")
	if !strings.HasPrefix(path, "/") {
		path = "/api/v1/" + path
	}
	prepared, err := http.NewRequestWithContext(Context(d.t), method, "http://"+d.HTTPAddress+path, strings.NewReader(body))
	if err != nil {
		return nil, "", err
	}
	if d.user != "" {
		prepared.SetBasicAuth(d.user, d.password)
	}
	response, err := http.DefaultTransport.RoundTrip(prepared)
	if err != nil {
		return nil, "", err
	}
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	return response, string(content), err
}

func (d desk) fetch(status int, request, body string) (http.Header, string) {
	d.t.Helper()
	response, content, err := d.try(request, body)
	Check(d.t, err)
	if response.StatusCode != status {
		d.t.Fatalf("%s %.200s: got %d, want %d: %.500s", request, body, response.StatusCode, status, content)
	}
	return response.Header, content
}

func (d desk) do(request string, body ...string) object {
	d.t.Helper()
	_, content := d.fetch(http.StatusOK, request, strings.Join(body, ""))
	return parse(d.t, content)
}

func (d desk) refused(status int, request, body string, words ...string) {
	d.t.Helper()
	header, content := d.fetch(status, request, body)
	Equal(d.t, "the error's type", header.Get("Content-Type"), "application/json")
	Mentions(d.t, parse(d.t, content).text("error"), words...)
}

// await polls a route until the values at some paths are as wanted.
func (d desk) await(request, want string, paths ...string) (answer object) {
	d.t.Helper()
	Eventually(d.t, func() error {
		if answer = d.do(request); answer.text(paths...) != want {
			return fmt.Errorf("%s: want %v to be %q: %v", request, paths, want, answer)
		}
		return nil
	})
	return answer
}

// all follows a list's pages, and returns text for each item.
func (d desk) all(request string, paths ...string) (texts []string) {
	d.t.Helper()
	for page := d.do(request); ; page = d.do(request + "&after=" + url.QueryEscape(page.text("next"))) {
		if texts = append(texts, page.each("items", paths...)...); page.at("next") == nil {
			return texts
		}
	}
}

func (d desk) labels(queue string) []string {
	d.t.Helper()
	return d.all("GET queues/"+queue+"/messages?limit=1000", "subject")
}

func (d desk) command(arguments ...string) *exec.Cmd {
	command := Command(d.t, arguments...)
	command.Env = append(command.Env, "TOWLINE_HTTP_URL="+d.HTTPAddress, "TOWLINE_USER="+d.user, "TOWLINE_PASSWORD="+d.password)
	return command
}

func (d desk) exit(status int, command *exec.Cmd) (stdout, stderr string) {
	d.t.Helper()
	var out, errs bytes.Buffer
	command.Stdout, command.Stderr = &out, &errs
	if err := command.Run(); command.ProcessState.ExitCode() != status {
		d.t.Fatalf("%v: %v, want status %d\n%s%s", command.Args[1:], err, status, &out, &errs)
	}
	return out.String(), errs.String()
}

// run returns the output of a command that succeeds, with each run of spaces as one.
func (d desk) run(arguments ...string) string {
	d.t.Helper()
	stdout, _ := d.exit(0, d.command(arguments...))
	var output strings.Builder
	for line := range strings.Lines(stdout) {
		output.WriteString(strings.Join(strings.Fields(line), " ") + "\n")
	}
	return output.String()
}

// fails returns the error of a command that ends with a status.
func (d desk) fails(status int, arguments ...string) string {
	d.t.Helper()
	_, stderr := d.exit(status, d.command(arguments...))
	return stderr
}
