package security

import (
	"io"
	"net"
	"testing"
	"time"

	. "github.com/towline-mq/towline/test/harness"
)

const (
	amqpHeader = "AMQP\x00\x01\x00\x00"
	saslHeader = "AMQP\x03\x01\x00\x00"
)

// answerTo returns all that the broker sends until it hangs up.
func answerTo(t *testing.T, address, input string) string {
	t.Helper()
	socket, err := net.Dial("tcp", address)
	Check(t, err)
	defer socket.Close()
	// This is below the ten seconds after which the broker drops any socket that has not logged in.
	Check(t, socket.SetDeadline(time.Now().Add(9*time.Second)))
	Check(t, second(io.WriteString(socket, input)))
	answer, err := io.ReadAll(socket)
	Check(t, err)
	return string(answer)
}

func TestABrokerThatNeedsALoginAnswersWithTheSASLHeaderAndHangsUp(t *testing.T) {
	t.Parallel()
	s := start(t, root())
	Equal(t, "the answer", answerTo(t, s.Address, amqpHeader), saslHeader)
	s.awaitLog("does not use SASL")

	s.reload("allow_anonymous = true", root(), role("anonymous"))
	Connect(t, s.Address, nil).RoundTrip()
}

func TestAnEmptySASLFrameEndsTheConnection(t *testing.T) {
	t.Parallel()
	s := start(t, root())
	for _, empty := range []string{"\x00\x00\x00\x08\x02\x01\x00\x00", "\x00\x00\x00\x0c\x03\x01\x00\x00more"} {
		answerTo(t, s.Address, saslHeader+empty)
	}
	s.AwaitLog("SASL frame is empty", 2)
}
