package packing

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/inferdiff/inferdiff/reference-engine/internal/quant"
)

func mlx(settings gjson.Result) *Method {
	const defaultGroupLen = 64
	m := &Method{Name: strings.ToUpper(settings.Get("mode").Str), stem: weightOf("U32")}
	common := defaultGroupLen
	if m.Name == "" || m.Name == "AFFINE" {
		m.Name, common = fmt.Sprintf("MLX %d-bit", settings.Get("bits").Int()), cmp.Or(int(settings.Get("group_size").Int()), common)
	}
	m.refuse(settings, "mode", "affine", "mxfp4", "mxfp8", "nvfp4")
	modules := settings.Map()
	m.read = func(g group, codes Part) {
		scales := g.need(".scales")
		if !g.expect(codes, 2, "U32") || !g.expect(scales, 2, "U8", "F32", "F16", "BF16") {
			return
		}
		// As in mlx-lm, the shapes tell the rest. A wrong length of groups would give the matrix a wrong shape.
		groupBytes := codes.size() / scales.len()
		if scales.is("U8") {
			readMLXFloats(g, codes, scales, groupBytes)
			return
		}
		groupLen := common
		if own := modules[g.stem]; own.IsObject() {
			groupLen = cmp.Or(int(own.Get("group_size").Int()), defaultGroupLen)
		}
		bits, biases := 8*groupBytes/groupLen, g.need(".biases")
		if g.expect(biases, 2, wideFloats...) && g.setCodes(codes, bits) {
			grid := g.gridOf(scales, tile{1, groupLen})
			if g.offsets = g.gridOf(biases, grid.tile); g.offsets.tile != grid.tile {
				g.refuse(biases)
			}
			g.setScales(grid, quant.Assembly{Codes: quant.Unsigned, Bits: bits, Offset: biases.number()})
		}
	}
	return m
}

func readMLXFloats(g group, codes, scales Part, groupBytes int) {
	switch groupBytes {
	case 8:
		// The global scale is the largest weight, which the largest code and the largest scale stand for.
		g.setNVFP4(codes, scales, g.take(".global_scale"), func(largest float32) float32 { return largest / (6 * 448) })
	case 16:
		g.setMicroscaled(codes, scales, 4)
	default:
		g.setMicroscaled(codes.as(e4m3), scales, 8)
	}
}
