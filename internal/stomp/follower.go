package stomp

import (
	"bytes"
	"strings"
)

// Follower follows the frames that a broker sends, in constant memory, so that a relay knows where it may
// put in a frame of its own. It trusts the stream to be well formed. The zero value stands at its start.
type Follower struct {
	place place
	// line is the start of the head's unfinished line. A longer line is neither ERROR nor a content-length.
	line          [len(contentLengthHeader + ":9223372036854775807\r\n")]byte
	lineLength    int
	inCommand     bool
	isError       bool  // of the current frame
	bodyLeft      int64 // or NoLength
	sawError      bool
	sawDisconnect bool
}

// Between reports whether the stream so far ends between two frames.
func (f *Follower) Between() bool { return f.place == betweenFrames }

// SawError reports whether a whole ERROR frame has passed.
func (f *Follower) SawError() bool { return f.sawError }

// SawDisconnect is for a client's frames, and reports whether a DISCONNECT has begun.
func (f *Follower) SawDisconnect() bool { return f.sawDisconnect }

// Follow passes the next bytes of the stream.
func (f *Follower) Follow(data []byte) {
	for len(data) > 0 {
		used, _ := f.FollowFrame(data)
		data = data[used:]
	}
}

// FollowFrame passes bytes up to the end of the current frame, and reports whether that has come. Heart-beats
// that nothing follows count as a frame.
func (f *Follower) FollowFrame(data []byte) (used int, ended bool) {
	for used < len(data) && !ended {
		switch f.place {
		case betweenFrames:
			used += f.passHeartBeats(data[used:])
		case inHead:
			used += f.passLine(data[used:])
		case inBody:
			used += f.passBody(data[used:])
		}
		ended = f.Between()
	}
	return used, ended
}

func (f *Follower) passHeartBeats(data []byte) (used int) {
	used = countLineEnds(data)
	if used < len(data) {
		f.place, f.inCommand, f.bodyLeft = inHead, true, NoLength
	}
	return used
}

func (f *Follower) passLine(data []byte) (used int) {
	part, ended := cutLine(data)
	f.lineLength += copy(f.line[f.lineLength:], part)
	if ended {
		f.endLine(f.line[:f.lineLength])
		f.lineLength = 0
	}
	return len(part)
}

func (f *Follower) endLine(line []byte) {
	const lengthPrefix = contentLengthHeader + ":"
	switch {
	case f.inCommand:
		f.inCommand = false
		command := bytes.Trim(line, " \r\n")
		f.isError = string(command) == Error.String()
		f.sawDisconnect = f.sawDisconnect || string(command) == Disconnect.String()
	case isEmptyLine(line):
		f.place = inBody
	case f.bodyLeft == NoLength && bytes.HasPrefix(line, []byte(lengthPrefix)):
		digits := strings.Trim(string(line[len(lengthPrefix):]), " \r\n")
		if length, ok := parseLength(digits); ok {
			f.bodyLeft = length
		}
	}
}

func (f *Follower) passBody(data []byte) (used int) {
	if f.bodyLeft > 0 {
		used = int(min(int64(len(data)), f.bodyLeft))
		f.bodyLeft -= int64(used)
		return used
	}
	end := bytes.IndexByte(data, Terminator)
	if end < 0 {
		return len(data)
	}
	f.place = betweenFrames
	f.sawError = f.sawError || f.isError
	return end + 1
}
