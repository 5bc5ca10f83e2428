package history

import (
	"fmt"
	"math"
	"slices"
	"strings"
)

// Precision is what is known of how weights are stored. Zero values are unknown.
type Precision struct {
	Quantization string `json:"quantization,omitempty"`
	Parameters   int64  `json:"parameters,omitempty"`
	TensorBytes  int64  `json:"tensor_bytes,omitempty"`
}

// Differs reports whether two sets of weights are known to hold different values.
// The 16-bit and 32-bit floats count as one, since converting between them loses next to nothing.
func (p Precision) Differs(other Precision) bool {
	// A tied output layer may be counted twice on one side, which moves both figures a little.
	const parametersSlack, bitsSlack = 1.35, 0.25
	if p.Parameters > 0 && other.Parameters > 0 &&
		float64(max(p.Parameters, other.Parameters)) > parametersSlack*float64(min(p.Parameters, other.Parameters)) {
		return true
	}
	if p.unquantized() && other.unquantized() {
		return false
	}
	if p.named() && other.named() {
		return !strings.EqualFold(p.Quantization, other.Quantization) && !p.loads(other) && !other.loads(p)
	}
	if p.Parameters == other.Parameters && p.TensorBytes > 0 && other.TensorBytes > 0 {
		return p.TensorBytes != other.TensorBytes
	}
	return p.bits() > 0 && other.bits() > 0 && math.Abs(p.bits()-other.bits()) > bitsSlack
}

// loaders has the weights that each of SGLang's and vLLM's methods can stand for, by the start of the engine's name for them.
var loaders = map[string][]string{
	"awq": {"AWQ"}, "awq_marlin": {"AWQ"}, "gptq": {"GPTQ"}, "gptq_marlin": {"GPTQ"}, "moe_wna16": {"AWQ", "GPTQ"},
	"w8a8_int8": {"INT8"}, "w8a8_fp8": {"FP8"}, "compressed-tensors": {"INT", "FP8", "NVFP4", "MXFP"},
	"modelopt": {"FP8", "NVFP4"}, "modelopt_fp8": {"FP8"}, "modelopt_fp4": {"NVFP4"}, "modelopt_mixed": {"MIXED"},
}

func (p Precision) loads(other Precision) bool {
	return slices.ContainsFunc(loaders[p.Quantization], func(start string) bool { return strings.HasPrefix(other.Quantization, start) })
}

// named is false also for a server that names the file format instead.
func (p Precision) named() bool {
	return p.Quantization != "" && !strings.EqualFold(p.Quantization, "gguf") && !strings.EqualFold(p.Quantization, "unknown")
}

func (p Precision) bits() float64 {
	if p.Parameters == 0 {
		return 0
	}
	return 8 * float64(p.TensorBytes) / float64(p.Parameters)
}

func (p Precision) unquantized() bool {
	return p.bits() >= 16 || p.Quantization == "F32" || p.Quantization == "F16" || p.Quantization == "BF16"
}

// String gives whatever is known, such as "135M parameters, Q8_0".
func (p Precision) String() string {
	kind := p.Quantization
	if kind == "" && p.bits() > 0 {
		kind = fmt.Sprintf("%.1f bits each", p.bits())
	}
	switch size := float64(p.Parameters); {
	case size == 0:
		return kind
	case kind != "":
		return Precision{Parameters: p.Parameters}.String() + ", " + kind
	case size >= 1e9:
		return fmt.Sprintf("%.3gB parameters", size/1e9)
	default:
		return fmt.Sprintf("%.3gM parameters", size/1e6)
	}
}
