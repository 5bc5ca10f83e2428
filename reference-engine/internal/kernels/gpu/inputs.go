package gpu

import (
	"cmp"

	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels"
	"github.com/inferdiff/inferdiff/reference-engine/internal/quant"
)

func (b *backend) Quantize(dst, src kernels.Buffer, input quant.Input) {
	groupLen := cmp.Or(input.GroupLen, divideUp(src.Width(), rowThreads)*rowThreads)
	fixed, nested := input.Scale, float32(0)
	if input.GroupLen > 0 {
		fixed, nested = nested, fixed
	}
	top, least, most := input.Range()
	b.launch("quantize_inputs", eachValue(src), dst, src, src.Width(), groupLen, input.PowerOfTwo, fixed, nested, top, least, most)
}
