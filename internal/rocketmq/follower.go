package rocketmq

import "sync"

// maxFollowedHeader bounds the headers that a Follower reads. A pull's is far shorter, unless it has a very long filter.
const maxFollowedHeader = 8 << 10

// Follower finds the headers in a stream of frames that it is shown in pieces, and keeps no body.
type Follower struct {
	// start has the frame's prefix and header so far. skipping is how much of it is left after those.
	start    []byte
	skipping int
	lost     bool
}

// Between reports whether the stream is at the end of a frame.
func (f *Follower) Between() bool { return len(f.start) == 0 && f.skipping == 0 && !f.lost }

// Follow passes each header that the data completes to seen.
func (f *Follower) Follow(data []byte, seen func(Header)) {
	for len(data) > 0 && !f.lost {
		if f.skipping > 0 {
			count := min(f.skipping, len(data))
			f.skipping -= count
			data = data[count:]
			continue
		}
		wanted := PrefixSize
		if len(f.start) >= PrefixSize {
			wanted += headerSize(f.start)
		}
		count := min(wanted-len(f.start), len(data))
		f.start = append(f.start, data[:count]...)
		data = data[count:]
		if len(f.start) >= PrefixSize {
			f.readStart(seen)
		}
	}
}

var followerDecoders = sync.Pool{New: func() any { return new(Decoder) }}

func (f *Follower) readStart(seen func(Header)) {
	size, err := FrameSize(f.start)
	switch length := headerSize(f.start); {
	case err != nil:
		f.lost = true
		return
	case length > maxFollowedHeader:
	case len(f.start) < PrefixSize+length:
		return
	default:
		decoder, _ := followerDecoders.Get().(*Decoder)
		if decoder.readHeader(f.start) == nil {
			seen(decoder.frame.Header)
		}
		followerDecoders.Put(decoder)
	}
	f.skipping = size - len(f.start)
	f.start = f.start[:0]
}

// maxOpenPulls bounds what OpenPulls keeps. The pulls beyond it are left to their client's timeout.
const maxOpenPulls = 4096

// OpenPulls follows both directions of a connection, and knows the pulls that have no answer yet. The two
// directions may be followed at the same time.
type OpenPulls struct {
	requests, answers Follower

	mutex sync.Mutex
	open  map[int32]Encoding
}

// FromClient takes the next bytes that the client sends.
func (p *OpenPulls) FromClient(data []byte) {
	p.requests.Follow(data, func(header Header) {
		if header.IsAnswer() || (header.Code != Pull && header.Code != LitePull) {
			return
		}
		p.mutex.Lock()
		defer p.mutex.Unlock()
		if p.open == nil {
			p.open = map[int32]Encoding{}
		}
		if len(p.open) < maxOpenPulls {
			p.open[header.Opaque] = header.Encoding
		}
	})
}

// FromBroker takes the next bytes that the broker sends.
func (p *OpenPulls) FromBroker(data []byte) {
	p.answers.Follow(data, func(header Header) {
		if header.IsAnswer() {
			p.mutex.Lock()
			defer p.mutex.Unlock()
			delete(p.open, header.Opaque)
		}
	})
}

// Refuse returns an answer to each open pull, or nil in the middle of one of the broker's frames.
func (p *OpenPulls) Refuse(code Code, remark string) (wire []byte) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if !p.answers.Between() {
		return nil
	}
	for opaque, encoding := range p.open {
		answer := Begin(wire, Header{Encoding: encoding, Opaque: opaque}.Answer(code), remark)
		wire = answer.End(0)
	}
	return wire
}
