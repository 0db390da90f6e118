package behaviour

import (
	"fmt"
	"strings"
	"testing"
	"time"

	. "github.com/towline-mq/towline/test/harness"
)

// awaitCause waits until `towline why` gives a cause for the oldest waiting message of "work".
func (s scene) awaitCause(cause string) {
	s.t.Helper()
	Eventually(s.t, func() error {
		printed, err := s.Run("why", "work")
		if err == nil && !strings.Contains(printed, " "+cause+": ") {
			err = fmt.Errorf("want the cause %s in: %s", cause, printed)
		}
		return err
	})
}

func TestWhyNamesWhatAMessageWaitsFor(t *testing.T) {
	t.Parallel()
	for cause, arrange := range map[string]func(scene){
		"no-matching-selector": func(s scene) {
			s.send(work, s.message("m"))
			s.subscribe(work, selecting("colour = 'red'"))
		},
		"no-credit": func(s scene) {
			s.send(work, s.message("m1"), s.message("m2"))
			s.subscribe(work, prefetch(1)).expect("m1")
		},
		"group-owner-busy": func(s scene) {
			s.send(work, s.messages(Labels("m", 2), inGroup("A"))...)
			s.subscribe(work, prefetch(1)).expect("m1")
			s.subscribe(work)
		},
		"predecessor-in-flight": func(s scene) {
			s.send(work, s.messages(Labels("m", 2), orderedIn("A"))...)
			s.subscribe(work).expect("m1")
		},
		"retry-delay": func(s scene) {
			s.send(work, s.message("m"))
			s.subscribe(work).expect("m").fail()
		},
		"scheduled": func(s scene) {
			s.send(work, s.message("m", delayed(time.Hour)))
			s.subscribe(work)
		},
	} {
		t.Run(cause, func(t *testing.T) {
			eachProtocol(t, func(t *testing.T, s scene) {
				s = s.at(Start(t, Policy("work", "retry_delay = '1h'")))
				arrange(s)
				s.awaitCause(cause)
			})
		})
	}
}

func TestWhyNamesAnOpenTransaction(t *testing.T) {
	run(t, "", func(_ *testing.T, s scene) {
		worker := s.connect()
		worker.begin()
		worker.send(work, s.message("m"))
		s.awaitCause("open-transaction")
	}, transactions)
}
