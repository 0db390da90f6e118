package openwire

// Follower follows a stream of frames in constant memory, so that a relay knows where it may put in a frame
// of its own. The zero value stands at the stream's start.
type Follower struct {
	prefix [PrefixSize]byte
	have   int   // bytes of the prefix
	left   int64 // of the frame, once the prefix is whole
}

// Between reports whether the stream so far ends between two frames.
func (f *Follower) Between() bool { return f.have == 0 }

// Follow passes the next bytes of the stream.
func (f *Follower) Follow(data []byte) {
	for len(data) > 0 {
		used, _ := f.FollowFrame(data)
		data = data[used:]
	}
}

// FollowFrame passes bytes up to the end of the current frame, and reports whether that has come.
func (f *Follower) FollowFrame(data []byte) (used int, ended bool) {
	if f.have < PrefixSize {
		used = copy(f.prefix[f.have:], data)
		f.have += used
		if f.have < PrefixSize {
			return used, false
		}
		f.left = FrameSize(f.prefix[:]) - PrefixSize
	}
	passed := min(f.left, int64(len(data)-used))
	f.left -= passed
	if f.left == 0 {
		f.have = 0
	}
	return used + int(passed), f.left == 0
}
