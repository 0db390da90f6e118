//go:build interop

package rocketmq

import (
	"errors"
	"regexp"
	"strings"
	"testing"
	"time"

	. "github.com/towline-mq/towline/test/harness"
)

const immunity = "CHECK_IMMUNITY_TIME_IN_SECONDS"

// transactionalAt is for the first actor of an application, since the Go client passes check-backs to no other.
func transactionalAt(broker *Broker) settings {
	return settings{Server: broker.Address, Transactional: true}
}

// awaitHalves returns the operator's list, once it has so many half messages.
func awaitHalves(t *testing.T, broker *Broker, count int) (list string) {
	t.Helper()
	Eventually(t, func() (err error) {
		list, err = broker.Run("transaction", "list")
		if err == nil && strings.Count(list, "half:shop:") != count {
			err = errors.New(list)
		}
		return err
	})
	return list
}

func TestAHalfMessageArrivesOnlyIfItsProducerOrAnOperatorCommitsIt(t *testing.T) {
	withEveryClient(t, func(t *testing.T, c *client) {
		broker, app := Start(t, ""), c.application(t)
		producer, consumer := app.producer(transactionalAt(broker)), app.consumer(at(broker))
		began, large := time.Now(), randomText(300<<10)
		sent := producer.do("half", order("checked", "checked", "commit", "TAGS", "paid"), order("committed", "local", "commit"),
			order("rolled back", "local", "rollback"), order(large, "checked", "rollback"), order("immune", immunity, "3600"))
		consumer.expect("committed")

		check := producer.expect("checked", large)["checked"]
		NotBefore(t, began, 6*time.Second)
		Equal(t, "the check", []string{check.Topic, check.Properties["UNIQ_KEY"], check.Properties["TAGS"]}, []string{orders, sent[0].ID, "paid"})
		Equal(t, "the id", consumer.expect("checked")["checked"].ID, sent[0].ID)

		list := awaitHalves(t, broker, 1)
		Mentions(t, list, "topic orders (a half message, 0 checks)")
		_, err := broker.Run("transaction", "commit", regexp.MustCompile(`half:\S+`).FindString(list), "--yes")
		Check(t, err)
		consumer.expect("immune")
		consumer.finish(broker, billingOfOrders)
	})
}

func TestAfterARestartAnotherProducerOfTheGroupIsAsked(t *testing.T) {
	withEveryClient(t, func(t *testing.T, c *client) {
		broker := Start(t, "")
		first := c.application(t).producer(transactionalAt(broker))
		first.do("half", order("orphan", "checked", "commit", immunity, "3"))
		broker.Kill()
		first.stop()
		broker.Start()

		app := c.application(t)
		second := app.producer(transactionalAt(broker))
		second.do("half", order("later", "local", "commit"))
		second.expect("orphan")
		consumer := app.consumer(at(broker))
		consumer.expect("orphan", "later")
		awaitHalves(t, broker, 0)
	})
}
