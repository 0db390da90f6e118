package openwirefront

import "github.com/towline-mq/towline/internal/openwire"

// follower implements listener.Follower. It passes every byte at once, since a frame can have any size.
type follower struct {
	frames openwire.Follower
	// reported says that the broker's last frame was an error, which has given the reason for the end.
	reported bool

	// opening has the client's bytes until its login, after which overheard is set.
	opening   []byte
	overheard bool
	// wantsReason says that the client does not fail over.
	wantsReason bool
}

func (f *follower) Overhear(data []byte) {
	if f.overheard {
		return
	}
	f.opening = append(f.opening, data[:min(len(data), maxStrangerFrame)]...)
	for !f.overheard && len(f.opening) >= openwire.PrefixSize {
		size := openwire.FrameSize(f.opening)
		if size <= maxStrangerFrame && size > int64(len(f.opening)) {
			return
		}
		size = min(size, int64(len(f.opening)))
		command, err := openwire.Decode(f.opening[:size])
		login, logsIn := command.(*openwire.ConnectionInfo)
		f.overheard = logsIn || err != nil
		f.wantsReason = logsIn && !login.FaultTolerant
		f.opening = f.opening[size:]
	}
	if f.overheard {
		f.opening = nil
	}
}

func (f *follower) Follow(data []byte, _ bool) int {
	for rest := data; len(rest) > 0; {
		if f.frames.Between() {
			f.reported = len(rest) > openwire.PrefixSize && openwire.Type(rest[openwire.PrefixSize]) == openwire.TypeConnectionError
		}
		used, _ := f.frames.FollowFrame(rest)
		rest = rest[used:]
	}
	return len(data)
}

// Farewell says nothing to a client that fails over: an error would reach the application, and a closed socket does not.
func (f *follower) Farewell(reason string) []byte {
	if !f.wantsReason || f.reported || !f.frames.Between() {
		return nil
	}
	return openwire.Append(nil, &openwire.ConnectionError{Exception: openwire.Exception{Class: "javax.jms." + generalClass, Text: reason}})
}
