package pool

// A Gather's buffers double from the first size to the last.
const (
	firstBufferSize = 512
	lastBufferSize  = 64 << 10
)

var vectorPool Slices[[]byte]

// Gather collects the bytes of one vectored write: copies in pooled buffers, and between them references.
// It never moves what it has. The zero value is empty, and holds no memory.
type Gather struct {
	// Tail is the buffer to append to. An append beyond what Reserve has made room for is only dearer.
	Tail []byte

	sealed  int // how much of Tail is in vectors
	vectors [][]byte
	size    int // of the vectors
	full    [][]byte
	memory  int // of the full buffers
}

// Reserve makes room in Tail for count more bytes.
func (g *Gather) Reserve(count int) {
	if cap(g.Tail)-len(g.Tail) < count {
		g.nextBuffer(count)
	}
}

func (g *Gather) nextBuffer(count int) {
	g.seal()
	if g.Tail != nil {
		g.full = vectorPool.Append(g.full, g.Tail)
		g.memory += cap(g.Tail)
	}
	g.Tail = Bytes.Get(max(count, min(2*cap(g.Tail), lastBufferSize), firstBufferSize))
	g.sealed = 0
}

// Copy adds a copy of data.
func (g *Gather) Copy(data []byte) {
	if room := cap(g.Tail) - len(g.Tail); room < len(data) {
		g.Tail = append(g.Tail, data[:room]...)
		data = data[room:]
		g.nextBuffer(len(data))
	}
	g.Tail = append(g.Tail, data...)
}

// Refer adds data as a vector of its own. It must not change until Release.
func (g *Gather) Refer(data []byte) {
	g.seal()
	g.add(data)
}

func (g *Gather) add(vector []byte) {
	g.vectors = vectorPool.Append(g.vectors, vector)
	g.size += len(vector)
}

// seal makes a vector of what was appended since the last one. If an append moves Tail later, the vector
// keeps the old array, whose bytes are still right.
func (g *Gather) seal() {
	if end := len(g.Tail); end > g.sealed {
		g.add(g.Tail[g.sealed:end:end])
		g.sealed = end
	}
}

// Vectors returns all the bytes, in order.
func (g *Gather) Vectors() [][]byte {
	g.seal()
	return g.vectors
}

// Size returns how many bytes there are.
func (g *Gather) Size() int { return g.size + len(g.Tail) - g.sealed }

// Memory returns the bytes that it holds, without those that it refers to.
func (g *Gather) Memory() int { return g.memory + cap(g.Tail) + Memory(g.vectors) + Memory(g.full) }

// Release empties it, and gives all its memory back.
func (g *Gather) Release() {
	for _, each := range g.full {
		Bytes.Put(each)
	}
	Bytes.Put(g.Tail)
	vectorPool.Recycle(g.full)
	vectorPool.Recycle(g.vectors)
	*g = Gather{}
}
