package operating

import (
	"bufio"
	"fmt"
	"os"
	"testing"

	"golang.org/x/sys/unix"

	. "github.com/towline-mq/towline/test/harness"
)

func terminal(t *testing.T) (keyboard, input *os.File) {
	keyboard, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	if err != nil {
		t.Skip("no terminal can be made:", err)
	}
	t.Cleanup(func() { _ = keyboard.Close() })
	Check(t, unix.IoctlSetPointerInt(int(keyboard.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetInt(int(keyboard.Fd()), unix.TIOCGPTN)
	Check(t, err)
	input, err = os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	Check(t, err)
	t.Cleanup(func() { _ = input.Close() })
	return keyboard, input
}

func TestPurgeAsksAndSparesWhatArrivesMeanwhile(t *testing.T) {
	d := start(t, "")
	d.send("work", numbered(2)...)
	for _, round := range []struct {
		plan, reply string
		status      int
		left        []string
	}{{"2 messages", "\n", 1, []string{"m1", "m2", "late"}}, {"3 messages", "Y\n", 0, []string{"late"}}} {
		keyboard, input := terminal(t)
		command := d.command("queue", "purge", "work")
		command.Stdin = input
		screen, err := command.StderrPipe()
		Check(t, err)
		Check(t, command.Start())
		question, err := bufio.NewReader(screen).ReadString(']')
		Check(t, err)
		Mentions(t, question, round.plan, "[y/N]")
		d.send("work", Small.Message("late"))
		_, err = keyboard.WriteString(round.reply)
		Check(t, err)
		_ = command.Wait()
		Equal(t, "the exit status", command.ProcessState.ExitCode(), round.status)
		Equal(t, "the messages", d.labels("work"), round.left)
	}
}
