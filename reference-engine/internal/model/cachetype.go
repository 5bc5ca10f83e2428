package model

import "github.com/inferdiff/inferdiff/reference-engine/internal/kernels"

// CacheType is the precision of keys and values, named as in llama.cpp or vLLM. The zero value leaves it to the Rounding.
type CacheType string

// The cache types.
const (
	CacheF16 CacheType = "f16"
	CacheQ8  CacheType = "q8_0"
	CacheQ4  CacheType = "q4_0"
	CacheFP8 CacheType = "fp8"
)

// Known reports whether this is a cache type or the zero value.
func (c CacheType) Known() bool {
	return c == "" || c == CacheF16 || c == CacheQ8 || c == CacheQ4 || c == CacheFP8
}

// hadamardUnit is the run of a value that llama.cpp transforms. Heads that it does not divide are left as they are.
const hadamardUnit = 64

// apply adds a cache type to a precision. Like llama.cpp, an integer one spreads each head's outliers with a Hadamard
// transform before it rounds, and multiplies the keys by int8 queries.
func (c CacheType) apply(p precision, headSize int) precision {
	switch c {
	case CacheF16:
		p.cache = kernels.Float16
		return p
	case CacheFP8:
		p.cache, p.query = kernels.Float8, kernels.Float8
		return p
	case CacheQ8:
		p.cache = kernels.Int8Block32
	case CacheQ4:
		p.cache = kernels.Int4Block32
	default:
		return p
	}
	p.query = kernels.Int8Block32
	if headSize%hadamardUnit == 0 {
		p.keySpread, p.valueSpread = headSize&-headSize, hadamardUnit // the largest power of two that divides it
	}
	return p
}
