package message

// SectionScanner follows the framing of a body's sections as their bytes pass. So a large message whose
// sizes lie is refused as a small one is, and one that announces too much is refused at its start.
type SectionScanner struct {
	size   int64
	broken bool

	values     int   // that the current section still needs, descriptors included
	sizeDigits int   // of a value's size, still to come
	skip       int64 // bytes of the current value
}

// ScanSections returns a scanner that stands behind a head of this length.
func ScanSections(headLength int) SectionScanner { return SectionScanner{size: int64(headLength)} }

// Size returns the least that the message can have, given the sizes read so far.
func (s *SectionScanner) Size() int64 { return s.size }

// Broken reports whether the bytes so far cannot be sections.
func (s *SectionScanner) Broken() bool { return s.broken }

// Complete reports whether the body may end here.
func (s *SectionScanner) Complete() bool { return s.values == 0 && s.sizeDigits == 0 && s.skip == 0 }

// Scan passes the next bytes of the body.
func (s *SectionScanner) Scan(data []byte) {
	for len(data) > 0 && !s.broken {
		if s.skip > 0 && s.sizeDigits == 0 {
			count := min(s.skip, int64(len(data)))
			s.skip -= count
			data = data[count:]
			continue
		}
		s.size++
		if s.sizeDigits > 0 {
			s.skip = s.skip<<8 | int64(data[0])
			s.sizeDigits--
		} else {
			s.begin(data[0])
		}
		data = data[1:]
		if s.sizeDigits == 0 {
			s.size += s.skip
		}
	}
}

// begin reads a constructor, whose upper four bits give the width of the value or of its size.
func (s *SectionScanner) begin(constructor byte) {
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
