package openwire

// The versions that this package reads and writes. They are the same in all that a client uses.
const (
	MinVersion = 10
	MaxVersion = 12
)

// The keys of a WireFormatInfo's options.
const (
	OptionTightEncoding      = "TightEncodingEnabled"
	OptionCache              = "CacheEnabled"
	OptionStackTrace         = "StackTraceEnabled"
	OptionSizePrefixDisabled = "SizePrefixDisabled"
	OptionTCPNoDelay         = "TcpNoDelayEnabled"
	OptionInactivity         = "MaxInactivityDuration"
	OptionInactivityDelay    = "MaxInactivityDurationInitalDelay" // so spelled on the wire
	OptionMaxFrameSize       = "MaxFrameSize"
	OptionProviderName       = "ProviderName"
	OptionProviderVersion    = "ProviderVersion"
)

// WireFormatInfo is the first frame in each direction.
type WireFormatInfo struct {
	Header  // not on the wire
	Version int32
	Options map[string]any // as DecodeMap gives them
}

func (*WireFormatInfo) Type() Type { return TypeWireFormatInfo }

// Long returns a whole number among the options, or 0.
func (i *WireFormatInfo) Long(key string) int64 {
	switch number := i.Options[key].(type) {
	case int64:
		return number
	case int32:
		return int64(number)
	}
	return 0
}

func (i *WireFormatInfo) code(c *coder) {
	var options []byte
	if c.writing() {
		c.data = append(c.data, magic...)
		options = AppendMap(nil, i.Options)
	} else if string(c.take(len(magic))) != magic {
		c.fail(ErrMagic)
	}
	c.int32(&i.Version)
	c.bytes(&options)
	if c.writing() || options == nil {
		return
	}
	var err error
	i.Options, err = DecodeMap(options)
	if err != nil {
		c.fail(err)
	}
}
