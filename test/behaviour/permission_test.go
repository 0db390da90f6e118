package behaviour

import (
	"testing"

	. "github.com/towline-mq/towline/test/harness"
)

var ann = login{user: "ann", password: Password}

const declared = "queue = [{name = 'orders'}, {name = 'payroll'}]\n"

func TestLoginNeedsTheRightPassword(t *testing.T) {
	eachProtocol(t, func(t *testing.T, s scene) {
		s = s.at(Start(t, User(t, "ann")+Role("ann", "send = '#'", "create = '#'")))
		for _, wrong := range []login{{}, {user: "ann", password: "a guess"}, {user: "bob", password: Password}} {
			if _, err := s.tryConnect(wrong); err == nil {
				t.Errorf("%+v was let in", wrong)
			}
		}
		s.AwaitLog("a login failed", 2)
		s.connectAs(ann).send(work, s.message("m"))
	})
}

func TestEachActionNeedsItsPermission(t *testing.T) {
	eachProtocol(t, func(t *testing.T, s scene) {
		s = s.at(Start(t, declared+User(t, "ann")+Role("ann", "send = ['orders', 'new']", "consume = ['orders', 'prices.*']")))
		allowed := s.connectAs(ann)
		allowed.send(queue("orders"), s.message("m"))
		allowed.subscribe(queue("orders")).consume("m")

		Fails(t, s.connectAs(ann).trySend(queue("payroll"), s.message("m")), `"ann"`, "no send permission", "payroll")
		Fails(t, s.connectAs(ann).trySend(queue("new"), s.message("m")), "may not create")
		for _, forbidden := range []destination{queue("payroll"), topic("prices.#")} {
			_, err := s.connectAs(ann).trySubscribe(forbidden)
			Fails(t, err, "no consume permission", forbidden.name)
		}
	})
}

func TestBrowsingNeedsItsOwnPermission(t *testing.T) {
	eachProtocol(t, func(t *testing.T, s scene) {
		s = s.at(Start(t, declared+User(t, "ann")+Role("ann", "send = '#'", "consume = 'payroll'", "browse = 'orders'")))
		allowed := s.connectAs(ann)
		allowed.send(queue("orders"), s.message("m"))
		allowed.subscribe(queue("orders"), browsing).browse("m")
		_, err := allowed.trySubscribe(queue("payroll"), browsing)
		Fails(t, err, "no browse permission")
	}, browsers)
}

func TestReloadTakesPermissionsAwayAndLosesNoMessage(t *testing.T) {
	eachProtocol(t, func(t *testing.T, s scene) {
		orders, payroll, users := queue("orders"), queue("payroll"), declared+User(t, "ann")
		everything := users + Role("ann", "send = '#'", "consume = '#'")
		s = s.at(Start(t, everything))
		sender := s.connectAs(ann)
		sender.send(payroll, s.message("before"))
		kept, lost := s.connectAs(ann).subscribe(orders), s.connectAs(ann).subscribe(payroll)
		lost.expect("before")

		s.Reload(users + Role("ann", "send = 'orders'", "consume = 'orders'"))
		Fails(t, lost.expectEnd(), "no consume permission")
		Fails(t, sender.trySend(payroll, s.message("forbidden")), "no send permission")
		kept.send(orders, s.message("kept"))
		kept.consume("kept")

		s.Reload(everything)
		kept.send(payroll, s.message("after"))
		kept.subscribe(payroll).consume("before", "after")
	})
}

func TestReloadDisconnectsARemovedUser(t *testing.T) {
	eachProtocol(t, func(t *testing.T, s scene) {
		others := declared + User(t, "bob") + Role("bob")
		s = s.at(Start(t, others+User(t, "ann")+Role("ann", "consume = '#'")))
		reader := s.connectAs(ann).subscribe(queue("orders"))
		s.Reload(others)
		Fails(t, reader.expectEnd(), `"ann" was removed`)
	})
}
