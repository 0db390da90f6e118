package amqp

import (
	"math"
	"math/big"
	"strconv"
)

// Decimal32 is an IEEE 754 decimal32 in the binary integer encoding, in network order.
type Decimal32 [4]byte

// Decimal64 is an IEEE 754 decimal64 in the binary integer encoding, in network order.
type Decimal64 [8]byte

// Decimal128 is an IEEE 754 decimal128 in the binary integer encoding, in network order.
type Decimal128 [16]byte

// String returns the exact value, such as "-125e-2", or "NaN", "+Inf" or "-Inf".
func (d Decimal32) String() string { return decimalText(d[:]) }

// String returns the exact value, such as "-125e-2", or "NaN", "+Inf" or "-Inf".
func (d Decimal64) String() string { return decimalText(d[:]) }

// String returns the exact value, such as "-125e-2", or "NaN", "+Inf" or "-Inf".
func (d Decimal128) String() string { return decimalText(d[:]) }

// Float64 returns the nearest float.
func (d Decimal32) Float64() float64 { return decimalFloat(d[:]) }

// Float64 returns the nearest float.
func (d Decimal64) Float64() float64 { return decimalFloat(d[:]) }

// Float64 returns the nearest float.
func (d Decimal128) Float64() float64 { return decimalFloat(d[:]) }

func decimalFloat(b []byte) float64 {
	f, err := strconv.ParseFloat(decimalText(b), 64)
	if err != nil && !math.IsInf(f, 0) {
		return math.NaN()
	}
	return f
}

func decimalText(b []byte) string {
	exponentBits, bias, digits := 8, 101, 7
	switch len(b) {
	case 8:
		exponentBits, bias, digits = 10, 398, 16
	case 16:
		exponentBits, bias, digits = 14, 6176, 34
	}
	sign := ""
	if b[0]&0x80 != 0 {
		sign = "-"
	}
	switch {
	case b[0]&0x7c == 0x7c:
		return "NaN"
	case b[0]&0x7c == 0x78 && sign == "":
		return "+Inf"
	case b[0]&0x7c == 0x78:
		return "-Inf"
	}

	// Two set bits after the sign move the exponent down, and imply 100 in front of the coefficient.
	skipped := 1
	if b[0]&0x60 == 0x60 {
		skipped = 3
	}
	top := uint32(b[0])<<24 | uint32(b[1])<<16 | uint32(b[2])<<8
	exponent := int(top<<skipped>>(32-exponentBits)) - bias
	coefficientBits := 8*len(b) - skipped - exponentBits
	coefficient := new(big.Int).SetBytes(b)
	for bit := coefficientBits; bit < 8*len(b); bit++ {
		coefficient.SetBit(coefficient, bit, 0)
	}
	if skipped == 3 {
		coefficient.SetBit(coefficient, coefficientBits+2, 1)
	}
	number := coefficient.String()
	if len(number) > digits {
		number = "0" // the standard's reading of a coefficient beyond the precision
	}
	if exponent == 0 {
		return sign + number
	}
	return sign + number + "e" + strconv.Itoa(exponent)
}
