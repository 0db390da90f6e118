package amqp

// SASLCode is the result of authentication.
type SASLCode uint8

// The results of authentication.
const (
	SASLOK              SASLCode = iota
	SASLAuth                     // the credentials are wrong
	SASLSystem                   // the server failed
	SASLSystemPermanent          // the server failed, and will again
	SASLSystemTemporary          // the server failed, and a later attempt may succeed
)

// SASLMechanisms is the server's offer, in its order of preference.
type SASLMechanisms struct{ Mechanisms []Symbol }

func (m *SASLMechanisms) append(b []byte) ([]byte, error) {
	var w fieldWriter
	w.begin(b, DescriptorSASLMechanisms)
	w.put(AppendSymbols(w.b, m.Mechanisms))
	return w.end(), nil
}

func (m *SASLMechanisms) decode(list *Cursor) { m.Mechanisms = list.require().symbols() }

// SASLInit is the client's choice of mechanism.
type SASLInit struct {
	Mechanism       Symbol
	InitialResponse []byte // nil if absent
	Hostname        string
}

func (i *SASLInit) append(b []byte) ([]byte, error) {
	var w fieldWriter
	w.begin(b, DescriptorSASLInit)
	w.put(AppendSymbol(w.b, i.Mechanism))
	w.binary(i.InitialResponse)
	w.string(i.Hostname)
	return w.end(), w.err
}

func (i *SASLInit) decode(list *Cursor) {
	i.Mechanism, i.InitialResponse, i.Hostname = list.require().symbol(), list.binaryCopy(), list.Text()
}

// SASLChallenge is a step of the server's.
type SASLChallenge struct{ Challenge []byte }

func (c *SASLChallenge) append(b []byte) ([]byte, error) {
	return appendSASLStep(b, DescriptorSASLChallenge, c.Challenge), nil
}

func (c *SASLChallenge) decode(list *Cursor) { c.Challenge = list.require().binaryCopy() }

// SASLResponse is a step of the client's.
type SASLResponse struct{ Response []byte }

func (r *SASLResponse) append(b []byte) ([]byte, error) {
	return appendSASLStep(b, DescriptorSASLResponse, r.Response), nil
}

func (r *SASLResponse) decode(list *Cursor) { r.Response = list.require().binaryCopy() }

func appendSASLStep(b []byte, descriptor uint64, data []byte) []byte {
	var w fieldWriter
	w.begin(b, descriptor)
	w.put(AppendBinary(w.b, data))
	return w.end()
}

// SASLOutcome ends authentication.
type SASLOutcome struct {
	Code           SASLCode
	AdditionalData []byte
}

func (o *SASLOutcome) append(b []byte) ([]byte, error) {
	var w fieldWriter
	w.begin(b, DescriptorSASLOutcome)
	w.put(AppendUbyte(w.b, uint8(o.Code)))
	w.binary(o.AdditionalData)
	return w.end(), nil
}

func (o *SASLOutcome) decode(list *Cursor) {
	o.Code, o.AdditionalData = SASLCode(list.require().Ubyte()), list.binaryCopy()
}
