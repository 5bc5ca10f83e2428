package packing

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/inferdiff/inferdiff/reference-engine/internal/quant"
)

// GPTQ and AWQ keep inputs first: scales are [groups, outputs], and so are the zero points, packed along the outputs.

func gptq(settings gjson.Result) *Method {
	m := &Method{Name: fmt.Sprintf("GPTQ %d-bit", settings.Get("bits").Int()), stem: ending(".qweight")}
	m.refuse(settings, "checkpoint_format", "gptq", "gptq_v2")
	m.refuse(settings, "format", "gptq", "gptq_v2")
	m.refuse(settings, "is_marlin_format", "false")
	m.refuse(settings, "rotation")
	m.refuse(settings, "adapter")
	// The first version stores each zero point less one.
	lowered := cmp.Or(settings.Get("checkpoint_format").Str, settings.Get("format").Str) != "gptq_v2"
	groupLen := int(settings.Get("group_size").Int())
	m.read = func(g group, codes Part) {
		scales, zeros, bits := inputsFirst(g, codes)
		order := g.takeOrder(".g_idx", settings.Get("desc_act").Bool() && groupLen > 0)
		byOutput := codes
		if g.Err != nil {
			return
		}
		if byOutput.Shape = []int{codes.Shape[1], codes.Shape[0]}; !g.setCodes(byOutput, bits) {
			return
		}
		g.setInputsFirst(scales, zeros, bits, groupLen, codes.transposed, func(points []byte) {
			for i := 0; lowered && i < len(points); i++ {
				points[i] = (points[i] + 1) & byte(1<<bits-1)
			}
		})
		g.reorder(order)
	}
	return m
}

func awq(settings gjson.Result) *Method {
	m := &Method{Name: "AWQ 4-bit", stem: ending(".qweight")}
	m.refuse(settings, "version", "gemm")
	m.refuse(settings, "format", "gemm")
	m.refuse(settings, "bits", "4")
	m.refuse(settings, "zero_point", "true")
	groupLen := int(settings.Get("group_size").Int())
	m.read = func(g group, codes Part) {
		scales, zeros, bits := inputsFirst(g, codes)
		if g.Err != nil {
			return
		}
		inputs, outputs := codes.Shape[0], 8*codes.Shape[1]
		if g.Shape = []int{outputs, inputs}; bits != 4 {
			g.refuse(zeros)
		}
		g.setInputsFirst(scales, zeros, bits, groupLen, func() (Part, error) {
			data, err := codes.read(0, codes.size())
			return Part{codes.Name, codes.Type, []int{outputs, inputs / 8}, held(awqByOutput(data, outputs))}, err
		}, func(points []byte) {
			for word := range slices.Chunk(points, 8) {
				for nibble, point := range [8]byte(word) {
					word[awqOutputs[nibble]] = point
				}
			}
		})
	}
	return m
}

// awqOutputs has the output that each nibble of a word belongs to.
var awqOutputs = [8]int{0, 2, 4, 6, 1, 3, 5, 7}

// awqByOutput turns rows of outputs into rows of inputs, two inputs at a time.
func awqByOutput(data []byte, outputs int) []byte {
	pairs, rowBytes := make([]byte, len(data)), outputs/2
	for start := 0; start < len(data); start += outputs {
		even, odd, paired := data[start:][:rowBytes], data[start+rowBytes:][:rowBytes], pairs[start:][:outputs]
		for i := range rowBytes {
			word, nibble := i/4*8, i%4*2
			paired[word+awqOutputs[nibble]] = even[i]&15 | odd[i]<<4
			paired[word+awqOutputs[nibble+1]] = even[i]>>4 | odd[i]&0xf0
		}
	}
	return transpose(pairs, len(data)/outputs, outputs, 1)
}

// inputsFirst tells the width of the codes from the shapes, since each module may have its own.
func inputsFirst(g group, codes Part) (scales, zeros Part, bits int) {
	scales, zeros = g.need(".scales"), g.need(".qzeros")
	if !g.expect(codes, 2, "I32") || !g.expect(scales, 2, wideFloats...) || !g.expect(zeros, 2, "I32") {
		return scales, zeros, 0
	}
	for _, p := range []Part{codes, scales, zeros} {
		if len(p.Shape) > 2 {
			g.refuse(p)
		}
	}
	if zeros.Shape[0] != scales.Shape[0] || 32*zeros.Shape[1]%scales.Shape[1] != 0 {
		g.refuse(zeros)
	}
	return scales, zeros, 32 * zeros.Shape[1] / scales.Shape[1]
}

// setInputsFirst takes functions that bring the codes, and the unpacked zero points, into order.
func (g group) setInputsFirst(scales, zeros Part, bits, groupLen int, codes func() (Part, error), correct func(points []byte)) {
	groups, outputs := scales.Shape[0], scales.Shape[1]
	if outputs != g.rows() {
		g.refuse(scales)
	}
	byOutput := scales
	byOutput.Shape = []int{outputs, groups}
	g.setScales(g.gridOf(byOutput, tile{1, groupLen}, tile{1, g.columns() / groups}), quant.Assembly{Codes: quant.Unsigned, Bits: bits, Offset: quant.Float32})
	g.prepare = func(p *planes) (err error) {
		if p.codes, err = codes(); err != nil {
			return err
		}
		if p.scales.Part, err = scales.transposed(); err != nil {
			return err
		}
		points, err := unpackRows(zeros, outputs, bits)
		if err != nil {
			return err
		}
		correct(points)
		return p.setZeroPoints(transpose(points, groups, outputs, 1), 0)
	}
}

// unpackRows returns the first count codes of each row.
func unpackRows(p Part, count, bits int) ([]byte, error) {
	data, err := p.read(0, p.size())
	if err != nil {
		return nil, err
	}
	codes := make([]byte, p.Shape[0]*count)
	for row := range p.Shape[0] {
		quant.UnpackBits(codes[row*count:][:count], data[row*p.rowBytes():], bits)
	}
	return codes, nil
}
