package cli

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/towline-mq/towline/client"
	"github.com/towline-mq/towline/internal/admin/api"
	"github.com/towline-mq/towline/internal/auth"
	"github.com/towline-mq/towline/internal/transport"
)

const (
	defaultHTTPURL    = "127.0.0.1:8672"
	completionTimeout = 2 * time.Second
	// pageLimit is the most that the API gives at once.
	pageLimit = 1000
)

func operatorCommands() []*cobra.Command {
	return []*cobra.Command{
		newStatusCommand(), newWhyCommand(), newQueueCommand(), newTopicCommand(), newMessageCommand(),
		newGroupCommand(), newScheduleCommand(), newConsumerCommand(), newConnectionCommand(), newTransactionCommand(), newRouteCommand(), newClusterCommand(),
	}
}

// operator is one command's use of the broker's REST API.
type operator struct {
	dialer
	*cobra.Command
	json, yes bool

	ctx context.Context
	// port is the one that is used, and spares are the cluster's others.
	port
	spares []port
	web    *http.Client
}

// port is one broker's HTTP port, and the login there.
type port struct{ base, name, password string }

// newOperator starts a command whose arguments are as use shows them. A first
// one called QUEUE or TOPIC is completed from the broker.
func newOperator(use, short string, run func(o *operator, arguments []string) error) *operator {
	o := &operator{Command: &cobra.Command{Use: use, Short: short}}
	wanted := strings.Fields(use)[1:]
	o.Args = func(_ *cobra.Command, arguments []string) error { return checkArguments(wanted, arguments) }
	o.RunE = func(command *cobra.Command, arguments []string) error {
		if err := o.open(command.Context()); err != nil {
			return err
		}
		defer o.web.CloseIdleConnections()
		return run(o, arguments)
	}
	o.ValidArgsFunction = func(command *cobra.Command, given []string, start string) ([]string, cobra.ShellCompDirective) {
		if len(given) > 0 || len(wanted) == 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return o.complete(command.Context(), strings.Trim(wanted[0], "[]"), start)
	}
	o.addFlags(o.Flags())
	o.Flags().Lookup("url").Usage = "the broker's HTTP port, as `HOST:PORT` or an http or https URL; a cluster's with commas between (default $TOWLINE_HTTP_URL, or " + defaultHTTPURL + ")"
	o.Flags().BoolVar(&o.json, "json", false, "print JSON, a line for each item")
	return o
}

func checkArguments(wanted, given []string) error {
	for index, name := range wanted {
		if index >= len(given) && !strings.HasPrefix(name, "[") {
			return fmt.Errorf("%s is missing", name)
		}
	}
	if len(given) > len(wanted) && (len(wanted) == 0 || !strings.Contains(wanted[len(wanted)-1], "...")) {
		return fmt.Errorf("unexpected argument %q", given[len(wanted)])
	}
	for index, argument := range given {
		if name := strings.Trim(wanted[min(index, len(wanted)-1)], "[.]"); argument == "" && name != "FILTER" {
			return fmt.Errorf("%s is empty", name)
		}
	}
	return nil
}

// newFamily groups commands under a noun.
func newFamily(noun, short string, members ...*operator) *cobra.Command {
	family := &cobra.Command{Use: noun, Short: short, Args: cobra.NoArgs, RunE: func(command *cobra.Command, _ []string) error { return command.Help() }}
	for _, each := range members {
		family.AddCommand(each.Command)
	}
	return family
}

func (o *operator) open(ctx context.Context) error {
	if o.url == "" && o.Flags().Changed("url") {
		return usageError("--url is empty")
	}
	var secrets client.Options
	if err := o.readSecrets(&secrets); err != nil {
		return err
	}
	var ports []port
	for _, text := range transport.SplitAddresses(cmp.Or(o.url, os.Getenv("TOWLINE_HTTP_URL"), defaultHTTPURL)) {
		if !strings.Contains(text, "://") {
			text = "http://" + text
		}
		// The URL may hold a password, so no error quotes it.
		address, err := url.Parse(text)
		if err != nil || address.Host == "" || (address.Scheme != "http" && address.Scheme != "https") {
			return usageError("the broker's HTTP port must be given as HOST:PORT or an http or https URL, such as http://%s", defaultHTTPURL)
		}
		password, _ := address.User.Password()
		ports = append(ports, port{
			address.Scheme + "://" + address.Host + strings.TrimSuffix(address.EscapedPath(), "/"),
			cmp.Or(secrets.User, address.User.Username()), cmp.Or(secrets.Password, password),
		})
	}
	o.ctx, o.port, o.spares = ctx, ports[0], ports[1:]
	o.web = &http.Client{
		Transport: &auth.SCRAMTransport{IsPrivate: transport.IsPrivate, Transport: &http.Transport{
			Proxy: http.ProxyFromEnvironment, DialContext: (&net.Dialer{Timeout: connectTimeout}).DialContext,
			TLSClientConfig: secrets.TLS, TLSHandshakeTimeout: connectTimeout,
		}},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	return nil
}

// choosePort moves to the first of several ports whose member is ready, or else to one that answers at all.
// No command is sent twice: one whose answer was lost may have been carried out.
func (o *operator) choosePort() {
	ports, answers := append([]port{o.port}, o.spares...), false
	o.spares = nil
	for _, each := range ports {
		ctx, cancel := context.WithTimeout(o.ctx, completionTimeout)
		request, _ := http.NewRequestWithContext(ctx, http.MethodGet, each.base+"/readyz", nil) // the URL has been parsed
		response, err := o.web.Do(request)
		if cancel(); err != nil {
			continue
		}
		_ = response.Body.Close()
		if ready := response.StatusCode == http.StatusOK; ready || !answers {
			if o.port, answers = each, true; ready {
				return
			}
		}
	}
}

// pathOf escapes each segment, dots too, since "." and ".." are valid names.
func pathOf(segments ...string) (path string) {
	for _, each := range segments {
		if each = url.PathEscape(each); strings.Trim(each, ".") == "" {
			each = strings.ReplaceAll(each, ".", "%2E")
		}
		path += "/" + each
	}
	return path
}

// request returns the body of a successful answer, which the caller closes.
func (o *operator) request(method, path string, body any) (io.ReadCloser, error) {
	if len(o.spares) > 0 {
		o.choosePort()
	}
	var encoded []byte
	if body != nil {
		encoded, _ = json.Marshal(body) // the API's types always encode
	}
	request, err := http.NewRequestWithContext(o.ctx, method, o.base+"/api/v1"+path, bytes.NewReader(encoded))
	if err != nil {
		return nil, err
	}
	if request.Header.Set("Content-Type", "application/json"); o.name != "" {
		request.SetBasicAuth(o.name, o.password)
	}
	response, err := o.web.Do(request)
	if err != nil {
		return nil, o.explainFailure(errors.Unwrap(err))
	}
	if response.StatusCode == http.StatusOK {
		return response.Body, nil
	}
	defer response.Body.Close()
	var refusal api.Error
	switch _ = json.NewDecoder(io.LimitReader(response.Body, 1<<20)).Decode(&refusal); {
	case refusal.Error == "":
		return nil, fmt.Errorf("%s answered %q; is that a broker's HTTP port, with the right scheme?", o.base, response.Status)
	case response.StatusCode == http.StatusUnauthorized && o.name == "":
		return nil, fmt.Errorf("%s; log in with --user and $TOWLINE_PASSWORD", refusal.Error)
	default:
		return nil, errors.New(refusal.Error)
	}
}

func (o *operator) explainFailure(err error) error {
	if failure, is := errors.AsType[*net.OpError](err); is && failure.Op == "dial" {
		return fmt.Errorf("%w; is the broker running? Give its HTTP port with --url", err)
	}
	if _, untrusted := errors.AsType[x509.UnknownAuthorityError](err); untrusted {
		return fmt.Errorf("%w; name the authority that signed it with --ca-file", err)
	}
	if errors.Is(err, auth.ErrBasicOnly) {
		return fmt.Errorf("%s: %w", o.base, err)
	}
	return fmt.Errorf("no answer from %s, which must be the broker's HTTP port: %w", o.base, err)
}

// ask makes one request, whose body may be nil.
func ask[T any](o *operator, method, path string, body any) (answer T, err error) {
	content, err := o.request(method, path, body)
	if err != nil {
		return answer, err
	}
	defer content.Close()
	if err := json.NewDecoder(content).Decode(&answer); err != nil {
		return answer, fmt.Errorf("cannot read the answer of %s: %w", o.base, err)
	}
	return answer, nil
}

// gather follows a list's pages until it has limit items, or all of them for 0.
func gather[T any](o *operator, path string, query url.Values, limit int) (items []T, more bool, err error) {
	for {
		query.Set("limit", strconv.Itoa(min(cmp.Or(max(limit-len(items), 0), pageLimit), pageLimit)))
		page, err := ask[api.Page[T]](o, http.MethodGet, path+"?"+query.Encode(), nil)
		if items = append(items, page.Items...); err != nil || page.Next == "" || (limit > 0 && len(items) >= limit) {
			return items, page.Next != "", err
		}
		query.Set("after", page.Next)
	}
}

func (o *operator) complete(ctx context.Context, kind, start string) (names []string, _ cobra.ShellCompDirective) {
	ctx, cancel := context.WithTimeout(ctx, completionTimeout)
	defer cancel()
	path, known := map[string]string{"QUEUE": "/queues", "SUBSCRIPTION": "/queues", "GROUP": "/queues", "TOPIC": "/topics"}[kind]
	if known && o.open(ctx) == nil {
		found, _, _ := gather[api.Destination](o, path, url.Values{"search": {start}}, 10*pageLimit)
		for _, each := range found {
			fits := each.Kind == "subscription" || (kind == "GROUP" && each.Kind == pullGroupKind) || kind == "QUEUE" || kind == "TOPIC"
			if fits && strings.HasPrefix(each.Name, start) && cell(each.Name) == each.Name {
				names = append(names, each.Name)
			}
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

// destructive gives the command --yes.
func (o *operator) destructive() *operator {
	o.Flags().BoolVarP(&o.yes, "yes", "y", false, "do not ask for confirmation")
	return o
}

// confirm takes a sentence that says what is about to happen.
func (o *operator) confirm(format string, arguments ...any) error {
	plan := cell(fmt.Sprintf(format, arguments...))
	if o.yes {
		return nil
	} else if !isTerminal(o.InOrStdin()) {
		return usageError("%s There is no terminal to ask on, so nothing was done: confirm with --yes.", plan)
	}
	_, _ = fmt.Fprintf(o.ErrOrStderr(), "%s Go on? [y/N] ", plan)
	line, _ := bufio.NewReader(interruptible(o.ctx, o.InOrStdin())).ReadString('\n')
	if reply := strings.ToLower(strings.TrimSpace(line)); reply != "y" && reply != "yes" {
		return errors.New("nothing was done")
	}
	return nil
}
