package amqp

import "bytes"

// fieldWriter encodes a described list field by field, and drops the trailing nulls.
type fieldWriter struct {
	b         []byte
	start     int
	count     int
	keptCount int // the fields up to the last that is not null,
	keptEnd   int // and where they end
	err       error
}

func (w *fieldWriter) begin(b []byte, descriptor uint64) {
	w.b, w.start = BeginList(append(b, codeDescribed, codeSmallUlong, byte(descriptor)))
	w.keptEnd = len(w.b)
}

func (w *fieldWriter) end() []byte { return EndList(w.b[:w.keptEnd], w.start, w.keptCount) }

// put takes w.b with one more field appended.
func (w *fieldWriter) put(b []byte) {
	w.b = b
	w.count++
	w.keptCount, w.keptEnd = w.count, len(b)
}

func (w *fieldWriter) putChecked(b []byte, err error) {
	if w.err == nil {
		w.err = err
	}
	w.put(b)
}

func (w *fieldWriter) null() {
	w.b = append(w.b, codeNull)
	w.count++
}

func (w *fieldWriter) uint(v uint32) { w.put(AppendUint(w.b, v)) }

// The methods below write null for a zero value.

func (w *fieldWriter) uintIf(present bool, v uint32) {
	if present {
		w.uint(v)
	} else {
		w.null()
	}
}

func (w *fieldWriter) flag(v bool) {
	if v {
		w.put(append(w.b, codeTrue))
	} else {
		w.null()
	}
}

func (w *fieldWriter) binary(v []byte) {
	if v != nil {
		w.put(AppendBinary(w.b, v))
	} else {
		w.null()
	}
}

func (w *fieldWriter) string(v string) {
	if v != "" {
		w.putChecked(AppendString(w.b, v), checkText(v))
	} else {
		w.null()
	}
}

func (w *fieldWriter) symbol(v Symbol) {
	if v != "" {
		w.put(AppendSymbol(w.b, v))
	} else {
		w.null()
	}
}

func (w *fieldWriter) symbols(v []Symbol) {
	if len(v) > 0 {
		w.put(AppendSymbols(w.b, v))
	} else {
		w.null()
	}
}

func (w *fieldWriter) fields(v Fields) {
	if len(v) > 0 {
		w.putChecked(AppendValue(w.b, v))
	} else {
		w.null()
	}
}

func (w *fieldWriter) error(e *Error) {
	if e != nil {
		w.put(e.append(w.b))
	} else {
		w.null()
	}
}

func (w *fieldWriter) state(s *State) {
	if !s.IsZero() {
		w.put(s.Append(w.b))
	} else {
		w.null()
	}
}

// require fails if the next field is null or absent.
func (c *Cursor) require() *Cursor {
	if c.left == 0 || c.at < len(c.buf) && c.buf[c.at] == codeNull {
		c.Fail(ErrMissing)
	}
	return c
}

func (c *Cursor) optionalUint() (v uint32, present bool) {
	if c.Null() {
		return 0, false
	}
	return c.Uint(), true
}

func (c *Cursor) uintOr(fallback uint32) uint32 {
	if c.Null() {
		return fallback
	}
	return c.Uint()
}

func (c *Cursor) symbol() Symbol { return Symbol(c.Text()) }

func (c *Cursor) binaryCopy() []byte { return bytes.Clone(c.Bytes()) }

// symbols reads a field that holds one symbol or an array of them.
func (c *Cursor) symbols() []Symbol {
	var items []any
	switch v := c.Value().(type) {
	case nil:
	case Array:
		items = v.Items
	case []any:
		items = v
	default:
		items = []any{v}
	}
	var symbols []Symbol
	for _, item := range items {
		name, ok := text(item)
		if !ok {
			c.Fail(ErrType)
			return nil
		}
		symbols = append(symbols, Symbol(name))
	}
	return symbols
}

func (c *Cursor) anyMap() Map {
	v := c.Value()
	m, ok := v.(Map)
	if !ok && v != nil {
		c.Fail(ErrType)
	}
	return m
}

// fields reads a map with symbol keys. It takes string keys too, which some clients send.
func (c *Cursor) fields() Fields {
	m := c.anyMap()
	if len(m) == 0 {
		return nil
	}
	fields := make(Fields, len(m))
	for _, entry := range m {
		name, ok := text(entry.Key)
		if !ok {
			c.Fail(ErrType)
			return nil
		}
		fields[Symbol(name)] = entry.Value
	}
	return fields
}

// composite enters a described list that must have the given descriptor.
func (c *Cursor) composite(descriptor uint64) Cursor {
	if c.Descriptor() != descriptor {
		c.Fail(ErrType)
	}
	return c.List()
}
