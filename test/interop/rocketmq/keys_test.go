//go:build interop

package rocketmq

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/towline-mq/towline/test/harness"
)

// signingUser returns the table of a user who has the role of the same name, and the secret that signedBy gives.
func signingUser(t *testing.T, name string) string {
	command := Command(t, "user", name, "--role", name, "--secret-key")
	command.Stdin = strings.NewReader(secretOf(name))
	table, err := command.Output()
	Check(t, err)
	return string(table)
}

func secretOf(name string) string { return "the secret key of " + name }

func signedBy(name string, s settings) settings {
	s.Key, s.Secret = name, secretOf(name)
	return s
}

func TestSignedClientsHaveTheirUsersRoles(t *testing.T) {
	users := Role("shop", `send = "orders"`, `create = "orders"`) + Role("billing", `consume = "orders"`, `create = "orders"`) + Role("ann", `send = "#"`) +
		signingUser(t, "shop") + signingUser(t, "billing") + User(t, "ann")
	withEveryClient(t, func(t *testing.T, c *client) {
		broker := Start(t, users)
		consumer := c.application(t).consumer(signedBy("billing", settings{Server: broker.Address, Replies: true, SQL: "amount > 0"}))
		producer := c.application(t).producer(signedBy("shop", settings{Server: broker.Address, Group: "plain"}))
		producer.do("batch", ordersOf([]string{"b0", "b1"}, "amount", "1")...)
		producer.do("oneway", order("grüße", "amount", "1", "colour", "grün"))
		consumer.expect("b0", "b1", "grüße")
		Equal(t, "the reply", bodiesOf(producer.do("request", order("tea", "amount", "1"))), []string{"re: tea"})
		c.application(t).producer(signedBy("shop", transactionalAt(broker))).
			do("half", order("half", "amount", "1", "checked", "commit", immunity, "1", "failures", "1"))
		consumer.expect("tea", "half")
		Equal(t, "the retries of the next message", consumer.next().Retries, 1)

		_, err := producer.try("sync", note{Topic: "payroll", Body: "m"})
		Mentions(t, fmt.Sprint(err), `no send permission for "payroll"`)
		for _, each := range []struct{ key, secret, told string }{
			{"shop", "a guess", "wrong access key or signature"}, {"ann", Password, "wrong access key or signature"}, {"", "", "needs a login"},
		} {
			stranger := c.application(t).producer(settings{Server: broker.Address, Key: each.key, Secret: each.secret})
			Eventually(t, func() error {
				// A refusal is slow, so the first may come after the client's patience.
				_, err = stranger.try("sync", order("forged", "amount", "1"))
				if !strings.Contains(fmt.Sprint(err), each.told) {
					return fmt.Errorf("the key %q got %w", each.key, err)
				}
				return nil
			})
			stranger.stop()
		}
		Mentions(t, broker.Log(), "mechanism=ROCKETMQ", "towline user --secret-key")
		Equal(t, "a secret in the log", strings.Contains(broker.Log(), secretOf("")), false)
		Equal(t, "what else has come", consumer.taken(), nil)
	})
}
