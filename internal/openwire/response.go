package openwire

// Exception is a Java exception. An old client constructs whatever class is named, so a broker must never
// pass on one that a client sent.
type Exception struct{ Class, Text string }

func (c *coder) exception(e *Exception) {
	if c.present(*e != Exception{}) {
		c.string(&e.Class)
		c.string(&e.Text)
	}
}

// Response says that a command has succeeded.
type Response struct {
	Header
	Request int32 // the command's id
}

func (*Response) Type() Type { return TypeResponse }

func (r *Response) code(c *coder) {
	r.Header.code(c)
	c.int32(&r.Request)
}

// ExceptionResponse says that a command has failed.
type ExceptionResponse struct {
	Header
	Request   int32 // the command's id
	Exception Exception
}

func (*ExceptionResponse) Type() Type { return TypeExceptionResponse }

func (r *ExceptionResponse) code(c *coder) {
	r.Header.code(c)
	c.int32(&r.Request)
	c.exception(&r.Exception)
}

// DataArrayResponse answers Recover. Its array is never null on the wire, and holds at most MaxArray ids.
type DataArrayResponse struct {
	Header
	Request      int32 // the command's id
	Transactions []TransactionID
}

func (*DataArrayResponse) Type() Type { return TypeDataArrayResponse }

func (r *DataArrayResponse) code(c *coder) {
	r.Header.code(c)
	c.int32(&r.Request)
	c.transactionIDs(&r.Transactions)
}

// IntegerResponse answers Prepare.
type IntegerResponse struct {
	Header
	Request int32 // the command's id
	Result  int32
}

func (*IntegerResponse) Type() Type { return TypeIntegerResponse }

func (r *IntegerResponse) code(c *coder) {
	r.Header.code(c)
	c.int32(&r.Request)
	c.int32(&r.Result)
}
