package openwire

import "errors"

// The causes for which input is refused.
var (
	ErrShort    = errors.New("a field runs past the end")
	ErrTrailing = errors.New("bytes follow the last field")
	ErrType     = errors.New("unknown or misplaced type")
	ErrDepth    = errors.New("values are nested too deeply")
	ErrCount    = errors.New("too many values")
	ErrText     = errors.New("a string is not UTF-8")
	ErrMagic    = errors.New(`the format's name is not "ActiveMQ"`)
)

// Fault is a frame that cannot be read. The frames after it are unharmed. Its text is for the client.
type Fault struct {
	Type Type
	// Header is valid if HasHeader is set. Then the fault can be answered as the failure of one command.
	Header    Header
	HasHeader bool
	Cause     error // wraps one of this package's errors
}

func (f *Fault) Error() string {
	return "cannot read an OpenWire frame (" + f.Type.String() + "): " + f.Cause.Error()
}

func (f *Fault) Unwrap() error { return f.Cause }
