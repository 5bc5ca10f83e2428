package model

import (
	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels"
	"github.com/inferdiff/inferdiff/reference-engine/internal/nn/pass"
)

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

// apply adds a cache type to a precision. Like llama.cpp, an integer one spreads each head's outliers with a Hadamard
// transform before it rounds, and multiplies the keys by int8 queries.
func (c CacheType) apply(p pass.Precision) pass.Precision {
	switch c {
	case CacheF16:
		p.Cache = kernels.Float16
	case CacheFP8:
		p.Cache, p.Query = kernels.Float8, kernels.Float8
	case CacheQ8:
		p.Cache, p.Query, p.Hadamard = kernels.Int8Block32, kernels.Int8Block32, true
	case CacheQ4:
		p.Cache, p.Query, p.Hadamard = kernels.Int4Block32, kernels.Int8Block32, true
	}
	return p
}
