package gateway

// sectionScanner follows the framing of a body's sections as their bytes pass. So a large message whose
// sizes lie is refused as a small one is, and one that announces too much is refused at its start.
type sectionScanner struct {
	// size is the least that the message can have, given the sizes read so far.
	size   int64
	broken bool

	values     int   // that the current section still needs, descriptors included
	sizeDigits int   // of a value's size, still to come
	skip       int64 // bytes of the current value
}

func (s *sectionScanner) complete() bool { return s.values == 0 && s.sizeDigits == 0 && s.skip == 0 }

func (s *sectionScanner) scan(data []byte) {
	for len(data) > 0 && !s.broken {
		if s.skip > 0 && s.sizeDigits == 0 {
			count := min(s.skip, int64(len(data)))
			s.skip, data = s.skip-count, data[count:]
			continue
		}
		if s.size++; s.sizeDigits > 0 {
			s.skip = s.skip<<8 | int64(data[0])
			s.sizeDigits--
		} else {
			s.begin(data[0])
		}
		if data = data[1:]; s.sizeDigits == 0 {
			s.size += s.skip
		}
	}
}

// begin reads a constructor, whose upper four bits give the width of the value or of its size.
func (s *sectionScanner) begin(constructor byte) {
	const described = 0
	category := constructor >> 4
	switch {
	case constructor == described:
		s.values = max(s.values, 1) + 1
		return
	case s.values == 0 || category < 0x4:
		s.broken = true
	case category == 0x4:
	case category <= 0x9:
		s.skip = 1 << (category - 0x5)
	case category%2 == 0:
		s.sizeDigits = 1
	default:
		s.sizeDigits = 4
	}
	s.values--
}
